"""The grammar of the shell: POSIX, and the parts of bash that Dockerfiles use."""

import re
from collections.abc import Callable
from dataclasses import replace

from pinguard.dockerfile.shell.syntax import (
    DECLARATIONS,
    Assignment,
    Case,
    Chain,
    Command,
    For,
    Function,
    Group,
    If,
    Pipeline,
    Redirect,
    Script,
    Simple,
    While,
)
from pinguard.dockerfile.shell.words import Literal, Part, Scanner, Substitution, Word
from pinguard.dockerfile.text import Text
from pinguard.model.source import Source

_BREAKS = " \t\n;&|<>()"
_BLANK = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_RESERVED = re.compile(r"(?:[a-z]+|[{}!]|\[\[|\]\])(?=[\s;&|<>()]|$)")
_CLOSERS = frozenset({"then", "elif", "else", "fi", "do", "done", "esac", "}"})
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=")
_REDIRECT = re.compile(r"(\d*)(<<<|<<-?|&>>?|>>|[<>]&|>\||[<>](?!\())")
_FUNCTION = re.compile(r"function\s+([\w:.-]+)(?:\s*\(\s*\))?|([\w:.-]+)[ \t]*\([ \t]*\)")
_ARITHMETIC = re.compile(r"\(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\)")
_LOGIC = re.compile(r"&&|\|\|")
_PIPE = re.compile(r"\|(?!\|)&?")
_SEPARATOR = re.compile(r";(?![;&])|&")
_CASE_END = re.compile(r";;&?|;&")
_BACKTICKS = re.compile(r"(?s)`(?:[^`\\]|\\.)*`")
_TEST_OPERATOR = re.compile(r"&&|\|\||[()<>]")


def parse_script(text: Text) -> Script:
    parser = _ShellParser(text)
    script = parser.script()
    if parser.peek():
        raise parser.unexpected()
    return script


def _only(node: Command) -> Script:
    return ((Pipeline((node,)),),)


class _ShellParser(Scanner):
    def __init__(self, text: Text) -> None:
        super().__init__(text)
        self._heredocs: list[Redirect] = []

    def expansion(self, quoted: bool) -> Part | None:
        source, start = self.source, self.position
        if self.match(_BACKTICKS):
            return Substitution(self.text[start + 1 : self.position - 1], source, quoted)
        if self.peek(2) == "$'" and not quoted:
            self.position += 1
            text = self._single_quoted().text
            return Literal(text.rewritten(text.value.replace("\\n", "\n")), True)
        if self.peek(2) != "$(":
            return super().expansion(quoted)
        self.position += 1
        script = None if self.match(_ARITHMETIC) else self._parenthesised()
        return Substitution(script, source, quoted)

    def _parenthesised(self) -> Text:
        self.position = start = self.position + 1
        self.script()
        self.expect(")")
        return self.text[start : self.position - 1]

    def script(self) -> Script:
        chains = []
        with self.nested():
            while self._skip_lines() not in ("", ")", ";") and self._reserved() not in _CLOSERS:
                chains.append(self._chain())
                self.match(_SEPARATOR)
        return tuple(chains)

    def _skip_blanks(self) -> str:
        self.match(_BLANK)
        return self.peek()

    def _skip_lines(self) -> str:
        while self._skip_blanks() == "\n":
            self.position += 1
            while self._heredocs:
                self._read_heredoc(self._heredocs.pop(0))
        return self.peek()

    def _read_heredoc(self, redirect: Redirect) -> None:
        parts = [part for part in redirect.word if isinstance(part, Literal)]
        name = re.escape("".join(part.text.value for part in parts))
        start = self.position
        end = re.compile(rf"(?m)^\t*{name}$\n?|\Z").search(self.text.value, start)
        assert end
        body, self.position = self.text[start : end.start()], end.end()
        literal = any(part.quoted for part in parts)
        redirect.word = (Literal(body, True),) if literal else _ShellParser(body).quoted()

    def _reserved(self) -> str:
        found = _RESERVED.match(self.text.value, self.position)
        return found[0] if found else ""

    def _accept(self, word: str) -> bool:
        self._skip_blanks()
        return self._reserved() == word and self.skip(word)

    def _closed_by(self, word: str) -> Script:
        script = self.script()
        if not self._accept(word):
            raise self.error(f"`{word}` is missing")
        return script

    def _chain(self) -> Chain:
        pipelines = [self._pipeline("")]
        while operator := self.match(_LOGIC):
            pipelines.append(self._pipeline(operator[0]))
        return tuple(pipelines)

    def _pipeline(self, after: str) -> Pipeline:
        self._skip_lines()
        negated = self._accept("!")
        commands = [self._command()]
        while self.match(_PIPE):
            commands.append(self._command())
        return Pipeline(tuple(commands), negated, after)

    def _command(self) -> Command:
        self._skip_lines()
        if function := self.match(_FUNCTION):
            with self.nested():
                return Function(function[1] or function[2], self._command())
        node = self._compound()
        if node is None:
            return self._simple()
        redirects = []
        while redirect := self._redirect():
            redirects.append(redirect)
        return Group(_only(node), redirects=tuple(redirects)) if redirects else node

    def _compound(self) -> Command | None:
        source = self.source
        if self.match(_ARITHMETIC):
            return Simple(source, ((Literal(Text.at("let", source), True),),))
        if self.skip("("):
            body = self.script()
            self.expect(")")
            return Group(body, subshell=True)
        word = self._reserved()
        readers: dict[str, Callable[[], Command]] = {
            "{": lambda: Group(self._closed_by("}")),
            "if": self._if,
            "case": self._case,
            "for": self._for,
            "while": lambda: While(self._closed_by("do"), self._closed_by("done"), False),
            "until": lambda: While(self._closed_by("do"), self._closed_by("done"), True),
            "[[": lambda: self._test(source),
        }
        return readers[word]() if word in readers and self._accept(word) else None

    def _if(self) -> If:
        condition, then = self._closed_by("then"), self.script()
        if self._accept("elif"):
            with self.nested():
                return If(condition, then, _only(self._if()))
        self._accept("else")
        return If(condition, then, self._closed_by("fi"))

    def _case(self) -> Case:
        subject, arms = self._word(), []
        self._skip_lines()
        if not self._accept("in"):
            raise self.unexpected()
        while self._skip_lines() and not self._accept("esac"):
            self.skip("(")
            patterns = [self._word()]
            while self._skip_blanks() == "|":
                self.position += 1
                patterns.append(self._word())
            self.expect(")")
            arms.append((tuple(patterns), self.script()))
            self.match(_CASE_END)
        return Case(subject, tuple(arms))

    def _for(self) -> For:
        self._skip_blanks()
        name, words = "", list[Word]()
        if not self.match(_ARITHMETIC):
            name = "".join(part.text.value for part in self._word() if isinstance(part, Literal))
        if self._accept("in"):
            while self._skip_blanks() not in ";\n":
                words.append(self._word())
        else:
            words.append((Substitution(None, self.source, False),))
        self._skip_blanks()
        self.match(_SEPARATOR)
        self._closed_by("do")
        return For(name, tuple(words), self._closed_by("done"))

    def _test(self, source: Source) -> Simple:
        words: list[Word] = [(Literal(Text.at("[[", source), True),)]
        is_regex = False
        while self._skip_lines() and not self._accept("]]"):
            start = self.position
            if not is_regex and self.match(_TEST_OPERATOR):
                words.append((Literal(self.text[start : self.position], True),))
            else:
                words.append(self._word(" \t\n" if is_regex else _BREAKS))
            is_regex = self.text.value[start : self.position] == "=~"
        return Simple(source, tuple(words))

    def _simple(self) -> Simple:
        source = self.source
        words, assignments, redirects = list[Word](), list[Assignment](), list[Redirect]()
        while True:
            if redirect := self._redirect():
                redirects.append(redirect)
            elif self.peek() in "\n;&|)":
                break
            elif assignment := self._assignment(words):
                assignments.append(assignment)
            else:
                words.append(self._word())
        if not (words or assignments or redirects):
            raise self.unexpected()
        return Simple(source, tuple(words), tuple(assignments), tuple(redirects))

    def _assignment(self, words: list[Word]) -> Assignment | None:
        first = words[0][0] if words and words[0] else None
        declares = isinstance(first, Literal) and first.text.value in DECLARATIONS
        if (words and not declares) or not (head := self.match(_ASSIGNMENT)):
            return None
        assignment = Assignment(head[1], (), bool(head[2]), array=self.skip("("))
        if not assignment.array:
            return replace(assignment, words=(self.word(_BREAKS),))
        items = []
        while self._skip_lines() not in ")":
            items.append(self._word())
        self.expect(")")
        return replace(assignment, words=tuple(items))

    def _redirect(self) -> Redirect | None:
        self._skip_blanks()
        if not (found := self.match(_REDIRECT)):
            return None
        redirect = Redirect(found[1], found[2], self._word())
        if redirect.operator in ("<<", "<<-"):
            self._heredocs.append(redirect)
        return redirect

    def _word(self, stop: str = _BREAKS) -> Word:
        self._skip_blanks()
        source, start = self.source, self.position
        if self.peek(2) in ("<(", ">("):
            self.position += 1
            return (Substitution(self._parenthesised(), source, True, as_file=True),)
        word = self.word(stop)
        if self.position == start:
            raise self.unexpected()
        return word
