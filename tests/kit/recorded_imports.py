"""Score pinguard's verdict on one row of tests/cases/*imports.jsonl."""

import json
import re
import tempfile
from posixpath import basename

import pinguard
from pinguard import Kind, Verdict

_LOADER_ERRORS = {
    Kind.MISSING_LIBRARY: r"(\S+\.so[.\d]*): cannot open shared object file",
    Kind.MISSING_VERSION: r"version `(\S+)' not found",
    Kind.MISSING_SYMBOL: r"undefined symbol: ([\w.$]+)",
    Kind.EXECUTABLE_STACK: r"(\S+): cannot enable executable stack",
}


def read_rows(paths):
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def findings_on(row, root, max_age):
    if "pinned" not in row:
        options = pinguard.Options(root=root, no_deps=True, max_age=max_age)
        return pinguard.check(row["pins"], options).targets[0].findings
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as pins:
        print(*row["pins"], sep="\n", file=pins, flush=True)
        options = pinguard.Options(
            root=root, constraint_files=[pins.name], imports=[row["import"]], max_age=max_age
        )
        return pinguard.check(row["wanted"].split(), options).targets[0].findings


def score(row, findings):
    failures = [each for each in findings if each.severity is Verdict.FAIL]
    if row["loads"]:
        warned = any(each.severity is Verdict.WARN for each in findings)
        return "false alarm" if failures else "sound, warned" if warned else "sound"
    if any(names_the_error(each, row["error"]) for each in failures):
        return "caught"
    return "caught for another reason" if failures else "missed"


def names_the_error(finding, error):
    for kind, pattern in _LOADER_ERRORS.items():
        if found := re.search(pattern, error):
            named = (finding.file or "", *finding.missing)
            if kind is not Kind.EXECUTABLE_STACK:
                named = finding.missing
            return finding.kind is kind and basename(found[1]) in map(basename, named)
    if finding.kind in (Kind.MISSING_MODULE, Kind.MISSING_NAME):
        return any(name.rpartition(".")[2] in re.findall(r"\w+", error) for name in finding.missing)
    if finding.kind is Kind.ABI_MISMATCH:
        return any(name in error.lower() for name in finding.missing)
    # Python code that searches for a library gives only its name: "PortAudio library not found".
    return finding.kind is Kind.MISSING_LIBRARY and any(
        _words(soname)[0] in _words(error) for soname in finding.missing
    )


def _words(text):
    return [word.removeprefix("lib") for word in re.findall(r"\w+", text.lower())]
