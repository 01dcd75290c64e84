"""Load errors become findings: one for each cause, however many files share it."""

import posixpath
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
from pinguard.verdict.loading.demangle import demangle
from pinguard.verdict.loading.errors import ErrorCause, LoadError
from pinguard.verdict.loading.layout import Library
from pinguard.verdict.loading.linker import Linker
from pinguard.verdict.loading.package import FileError
from pinguard.verdict.loading.providers import is_stub
from pinguard.verdict.loading.versions import newest_versions, split_version

listed = partial(text.listed, limit=text.LONGEST_MESSAGE_LIST)
_ALLOW_STACK = SetVariable(
    "GLIBC_TUNABLES", "glibc.rtld.execstack=2", "allows it, at some cost to security"
)


def findings_for(
    subject: Distribution, entries: Iterable[FileError], linker: Linker, *, locate: bool
) -> list[Finding]:
    """With `locate`, the target is searched for libraries that are only off the search path."""
    groups: dict[object, list[FileError]] = defaultdict(list)
    for entry in entries:
        error = entry.error
        folder = _off_path(error, linker) if locate else None
        why = error.remark if error.cause in (ErrorCause.UNKNOWN, ErrorCause.UNREAD) else None
        groups[error.kind, error.cause, error.severity, error.partner, why, folder].append(entry)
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
    def __init__(self, subject: Distribution, entries: Sequence[FileError], linker: Linker) -> None:
        self._subject = subject
        self._linker = linker
        self._target = linker.environment.target
        self._errors = [entry.error for entry in entries]
        # Name a file that needs it directly, and of those the one with the fewest errors.
        counts = Counter(entry.file for entry in entries)
        self._first = min(entries, key=lambda b: (b.error.needed_by is not b.file, counts[b.file]))
        self._error = self._first.error
        self._names = sorted({error.name for error in self._errors}, key=split_version)
        self._users = {error.needed_by for error in self._errors if error.needed_by}

    def finding(self, locate: bool) -> Finding:
        error, subject = self._error, self._subject
        shown = error.needed_by if error.needed_by and error.needed_by.owner == subject else None
        shown = shown or self._first.file
        finding = Finding(
            error.kind,
            error.severity,
            subject.name,
            subject.version,
            self._message(),
            file=shown.member if shown else None,
            missing=()
            if error.cause in (ErrorCause.STACK, ErrorCause.UNREAD)
            else tuple(self._names),
            partner=error.partner if error.partner != subject.name else None,
            culprit=self._other_wheel(),
            summary=f"needs {listed(self._short_names())}",
        )
        if locate and (folder := _off_path(error, self._linker)):
            detail = f"the image has it in {folder}, which is not on the loader's search path"
            value = f'"{folder}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"'
            return replace(
                finding, detail=detail, remedies=(SetVariable("LD_LIBRARY_PATH", value),)
            )
        explain = {
            ErrorCause.ABSENT: self._absent,
            ErrorCause.OTHER_MAJOR: self._other_major,
            ErrorCause.OTHER_BUILD: self._other_build,
            ErrorCause.UNINSTALLED: self._uninstalled,
            ErrorCause.IMPORT_ORDER: self._import_order,
            ErrorCause.UNKNOWN: self._unknown,
            ErrorCause.UNREAD: self._unread,
            ErrorCause.TOO_OLD: self._too_old,
            ErrorCause.SHADOWED: self._shadowed,
            ErrorCause.STACK: self._stack,
        }
        finding = explain[error.cause](finding)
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

    def _absent(self, finding: Finding) -> Finding:
        it = "it" if len(self._names) == 1 else "them"
        detail = self._instead() or f"the image does not have {it}"
        return replace(finding, detail=detail, mend=FixKind.SYSTEM)

    def _instead(self) -> str | None:
        others = [self._linker.system.other_majors(name) for name in self._names]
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

    def _other_build(self, finding: Finding) -> Finding:
        detail = f"it was built for another build of {finding.partner} than this one"
        summary = f"{finding.summary}, which {self._release(finding.partner)} lacks"
        return replace(finding, detail=detail, summary=summary, mend=FixKind.RELEASE)

    def _uninstalled(self, finding: Finding) -> Finding:
        return replace(
            finding,
            detail=f"that comes with {finding.partner}, which is not installed",
            remedies=(AddRequirement(str(finding.partner)),),
            partner=None,
        )

    def _import_order(self, finding: Finding) -> Finding:
        unrelated = listed(sorted({error.remark for error in self._errors if error.remark}))
        return replace(
            finding,
            detail=f"only found in {unrelated}, on which it does not depend, so it loads only "
            "after an import that has loaded that copy",
            mend=FixKind.SYSTEM,
        )

    def _unknown(self, finding: Finding) -> Finding:
        detail = f"it is not known whether that is there: {self._error.remark}"
        return replace(finding, kind=Kind.NOT_CHECKED, detail=detail)

    def _unread(self, finding: Finding) -> Finding:
        return replace(finding, detail=self._error.remark, summary=finding.message, partner=None)

    def _too_old(self, finding: Finding) -> Finding:
        error = self._error
        assert error.provider
        provider = error.provider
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
