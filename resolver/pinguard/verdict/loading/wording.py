"""Load errors become findings: one for each cause, however many files share it."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from packaging.utils import NormalizedName

from pinguard.model import text
from pinguard.model.distribution import Distribution
from pinguard.model.finding import Finding, FixKind, Kind, Verdict
from pinguard.model.remedy import AddRequirement, SetVariable
from pinguard.model.sonames import stem, toolkit_of
from pinguard.model.target import Described
from pinguard.verdict.loading.errors import ErrorCause, LoadError
from pinguard.verdict.loading.layout import Library
from pinguard.verdict.loading.linker import Linker
from pinguard.verdict.loading.package import FileError
from pinguard.verdict.loading.providers import is_stub
from pinguard.verdict.loading.symbols import newest_versions, split_version

listed = partial(text.listed, limit=text.LONGEST_MESSAGE_LIST)
_ALLOW_STACK = SetVariable(
    "GLIBC_TUNABLES", "glibc.rtld.execstack=2", "allows it, at some cost to security"
)
_START = re.compile(r"_Z(T[VIS])?N[rVK]*[RO]?")
_LENGTH = re.compile(r"[0-9]{1,4}")
_SPECIAL = {"TV": "vtable for ", "TI": "typeinfo for ", "TS": "typeinfo name for ", None: ""}


def findings_for(
    subject: Distribution, errors: Iterable[FileError], linker: Linker, *, locate: bool
) -> list[Finding]:
    """With `locate`, the target is searched for libraries that are only off the search path."""
    groups: dict[object, list[FileError]] = defaultdict(list)
    for each in errors:
        error = each.error
        folder = _off_path(error, linker) if locate else None
        why = error.remark if error.cause in (ErrorCause.UNKNOWN, ErrorCause.UNREAD) else None
        groups[error.kind, error.cause, error.severity, error.partner, why, folder].append(each)
    return [_ErrorGroup(subject, group, linker).finding(locate) for group in groups.values()]


def _off_path(error: LoadError, linker: Linker) -> str | None:
    if error.cause not in (ErrorCause.ABSENT, ErrorCause.OTHER_MAJOR) or "/" in error.name:
        return None
    for path in linker.environment.target.files.locate(error.name):
        library = None if is_stub(path) else linker.layout.open(path)
        if library and library.owner is None:
            return posixpath.dirname(path)
    return None


class _ErrorGroup:
    def __init__(self, subject: Distribution, group: Sequence[FileError], linker: Linker) -> None:
        self._subject = subject
        self._linker = linker
        self._target = linker.environment.target
        self._errors = [each.error for each in group]
        # Name a file that needs it directly, and of those the one with the fewest errors.
        counts = Counter(each.file for each in group)
        self._first = min(group, key=lambda e: (e.error.needed_by is not e.file, counts[e.file]))
        self._error = self._first.error
        self._names = sorted({error.name for error in self._errors}, key=split_version)
        self._users = {error.needed_by for error in self._errors if error.needed_by}

    def finding(self, locate: bool) -> Finding:
        error, subject = self._error, self._subject
        shown = error.needed_by if error.needed_by and error.needed_by.owner == subject else None
        shown = shown or self._first.file
        has_names = error.cause not in (ErrorCause.STACK, ErrorCause.UNREAD)
        finding = Finding(
            error.kind,
            error.severity,
            subject.name,
            subject.version,
            self._message(),
            file=shown.member if shown else None,
            missing=tuple(self._names) if has_names else (),
            partner=error.partner if error.partner != subject.name else None,
            culprit=self._other_wheel(),
            summary=f"needs {listed(self._short_names())}",
        )
        if locate and (folder := _off_path(error, self._linker)):
            detail = f"the image has it in {folder}, which is not on the loader's search path"
            value = f'"{folder}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"'
            remedy = SetVariable("LD_LIBRARY_PATH", value)
            return replace(finding, detail=detail, remedies=(remedy,))
        finding = self._explained(finding)
        detail = "; ".join(filter(None, [finding.detail, self._first.reason]))
        return replace(finding, detail=detail or None)

    def _other_wheel(self) -> NormalizedName | None:
        owners = {user.owner for user in self._users}
        owner = self._error.needed_by.owner if self._error.needed_by else None
        return owner.name if owner and self._subject not in owners else None

    def _short_names(self) -> list[str]:
        if self._error.kind is Kind.MISSING_VERSION:
            return newest_versions(self._names)
        return list(dict.fromkeys(map(demangle, self._names)))

    def _message(self) -> str:
        error, names = self._error, listed(self._short_names())
        if error.cause is ErrorCause.UNREAD:
            return f"{names} could not be checked"
        if error.needed_by is None:
            return f"it opens {names} at run time"
        who, others = self._label(error.needed_by), len(self._users) - 1
        if others:
            who += f" and {others} other file{'s' if others > 1 else ''}"
        verb = "need" if others else "needs"
        return f"{who} {verb} {'an executable stack' if error.cause is ErrorCause.STACK else names}"

    def _label(self, library: Library) -> str:
        if library.owner is None:
            return library.path
        foreign = f" ({library.owner.name})" if library.owner != self._subject else ""
        return library.name + foreign

    def _release(self, name: NormalizedName | None) -> str:
        found = self._linker.environment.distributions.get(name) if name else None
        return f"{found.name} {found.version}" if found else str(name)

    def _explained(self, finding: Finding) -> Finding:
        error, partner = self._error, finding.partner
        match error.cause:
            case ErrorCause.ABSENT:
                it = "it" if len(self._names) == 1 else "them"
                detail = self._instead() or f"the image does not have {it}"
                return replace(finding, detail=detail, mend=FixKind.SYSTEM)
            case ErrorCause.OTHER_MAJOR:
                return self._other_major(finding)
            case ErrorCause.OTHER_BUILD:
                detail = f"it was built for another build of {partner} than this one"
                summary = f"{finding.summary}, which {self._release(partner)} lacks"
                return replace(finding, detail=detail, summary=summary, mend=FixKind.RELEASE)
            case ErrorCause.UNINSTALLED:
                detail = f"that comes with {partner}, which is not installed"
                remedy = AddRequirement(str(partner))
                return replace(finding, detail=detail, remedies=(remedy,), partner=None)
            case ErrorCause.IMPORT_ORDER:
                unrelated = listed(sorted({each.remark for each in self._errors if each.remark}))
                detail = f"only found in {unrelated}, on which it does not depend, so it loads "
                detail += "only after an import that has loaded that copy"
                return replace(finding, detail=detail, mend=FixKind.SYSTEM)
            case ErrorCause.UNKNOWN:
                detail = f"it is not known whether that is there: {error.remark}"
                return replace(finding, kind=Kind.NOT_CHECKED, detail=detail)
            case ErrorCause.UNREAD:
                return replace(finding, detail=error.remark, summary=finding.message, partner=None)
            case ErrorCause.TOO_OLD:
                return self._too_old(finding)
            case ErrorCause.SHADOWED:
                return self._shadowed(finding)
            case ErrorCause.STACK:
                return self._stack(finding)

    def _instead(self) -> str | None:
        others = [self._linker.loader.other_majors(name) for name in self._names]
        found = [min(names, key=len) for names in others if names]
        suffixes = {name.removeprefix(stem(name)) for name in found}
        if len(found) == len(others) > 1 and len(suffixes) == 1:
            return f"the image has the {suffixes.pop()} of each"
        return f"the image has {listed(found)}" if found else None

    def _other_major(self, finding: Finding) -> Finding:
        error, target = self._error, self._target
        toolkit = next(filter(None, map(toolkit_of, self._names)), None)
        details = [self._instead()]
        has = target.rocm if toolkit and toolkit.vendor == "ROCm" else target.cuda
        summary = f"needs {toolkit}" if toolkit else str(finding.summary)
        if toolkit and has:
            summary += f", the image has {has.major}.{has.minor}"
            details[0] = details[0] or f"the image has {toolkit.vendor} {has.major}.{has.minor}"
        elif details[0]:
            summary += f", {details[0]}"
        if error.partner:
            details.append(f"{self._release(error.partner)} brings another major")
        if error.remark:
            details.append(f"the copy in {error.remark} is not loaded for it")
        detail = "; ".join(filter(None, details))
        return replace(finding, detail=detail, summary=summary, mend=FixKind.RELEASE)

    def _too_old(self, finding: Finding) -> Finding:
        provider = self._error.provider
        assert provider
        if provider.owner and provider.owner != self._subject:
            detail = f"{self._release(provider.owner.name)} does not define"
            detail += " it" if len(self._names) == 1 else " them"
        elif since := sorted({each.remark for each in self._errors if each.remark}):
            detail = f"the image's {provider.name} is too old: new in {listed(since)}"
        else:
            detail = self._newest_defined()
        summary = f"{finding.summary}; {detail}"
        return replace(finding, detail=detail, summary=summary, mend=FixKind.RELEASE)

    def _newest_defined(self) -> str:
        families = {split_version(name)[0] for name in self._names}
        providers = {error.provider for error in self._errors if error.provider}
        offered: list[str] = []
        for provider in providers:
            if isinstance(provider.facts, Described):
                offered += provider.facts.newest
            elif provider.elf:
                offered += provider.elf.version_defs
        newest = newest_versions(v for v in offered if split_version(v)[0] in families)
        whose = "its own" if any(provider.owner for provider in providers) else "the image's"
        names = listed(sorted({provider.name for provider in providers}))
        return f"{whose} {names} " + (f"ends at {listed(newest)}" if newest else "is too old")

    def _shadowed(self, finding: Finding) -> Finding:
        assert self._error.provider
        path = self._error.provider.path
        unless = "" if finding.severity is Verdict.FAIL else ", unless that is preloaded"
        return replace(
            finding,
            detail=f"LD_LIBRARY_PATH puts {path} ahead of the newer copy in a wheel{unless}",
            hint=f"take the folder of {posixpath.basename(path)} out of LD_LIBRARY_PATH",
        )

    def _stack(self, finding: Finding) -> Finding:
        return replace(
            finding,
            detail=f"glibc {self._target.libc.version} refuses to load such a library",
            remedies=(_ALLOW_STACK,),
            summary=f"needs an executable stack, which glibc {self._target.libc.version} refuses",
            mend=FixKind.RELEASE,
        )


def demangle(symbol: str) -> str:
    """`c10::SymInt::sym_ne`, or the symbol itself where its name is not that plain."""
    start = _START.match(symbol)
    if start is None:
        return symbol
    parts, position = [], start.end()
    while length := _LENGTH.match(symbol, position):
        position = length.end() + int(length[0])
        parts.append(symbol[length.end() : position])
    following = symbol[position : position + 1]
    if not parts or following not in ("E", "B", "C", "D", "I"):
        return symbol
    tail = {"C": f"::{parts[-1]}", "D": f"::~{parts[-1]}", "I": "<...>"}.get(following, "")
    return _SPECIAL[start[1]] + "::".join(parts) + tail
