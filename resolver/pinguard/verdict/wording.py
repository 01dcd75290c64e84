"""Faults become findings: one for each cause, however many files share it."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from packaging.utils import NormalizedName

from pinguard.model.distribution import Distribution
from pinguard.model.finding import Finding, FixKind, Kind, Verdict
from pinguard.model.sonames import stem, toolkit_of
from pinguard.model.target import Described
from pinguard.verdict.demangle import demangle
from pinguard.verdict.fault import Cause, Fault
from pinguard.verdict.layout import Library
from pinguard.verdict.linkage import Linkage
from pinguard.verdict.package import Blame
from pinguard.verdict.providers import is_stand_in
from pinguard.verdict.versions import newest_versions, split_version

_SHOWN = 4


def findings_for(
    subject: Distribution, blames: Iterable[Blame], linkage: Linkage, *, locate: bool
) -> list[Finding]:
    """With `locate`, the target is searched for libraries that are only off the search path."""
    groups: dict[object, list[Blame]] = defaultdict(list)
    for blame in blames:
        fault = blame.fault
        folder = _off_path(fault, linkage) if locate else None
        why = fault.remark if fault.cause in (Cause.IN_DOUBT, Cause.UNREAD) else None
        groups[fault.kind, fault.cause, fault.severity, fault.partner, why, folder].append(blame)
    return [_Group(subject, group, linkage).finding(locate) for group in groups.values()]


def _off_path(fault: Fault, linkage: Linkage) -> str | None:
    if fault.cause not in (Cause.ABSENT, Cause.OTHER_MAJOR) or "/" in fault.name:
        return None
    for path in linkage.environment.target.files.locate(fault.name):
        library = None if is_stand_in(path) else linkage.layout.open(path)
        if library and library.owner is None:
            return posixpath.dirname(path)
    return None


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN + 1 else ""
    return ", ".join(names[:_SHOWN] if more else names) + more


class _Group:
    def __init__(self, subject: Distribution, blames: Sequence[Blame], linkage: Linkage) -> None:
        self._subject = subject
        self._linkage = linkage
        self._target = linkage.environment.target
        self._faults = [blame.fault for blame in blames]
        # Lead with a file that asks for it itself, and has the least wrong with it.
        counts = Counter(blame.file for blame in blames)
        self._first = min(blames, key=lambda b: (b.fault.culprit is not b.file, counts[b.file]))
        self._fault = self._first.fault
        self._names = sorted({fault.name for fault in self._faults}, key=split_version)
        self._culprits = {fault.culprit for fault in self._faults if fault.culprit}

    def finding(self, locate: bool) -> Finding:
        fault, subject = self._fault, self._subject
        shown = fault.culprit if fault.culprit and fault.culprit.owner == subject else None
        shown = shown or self._first.file
        finding = Finding(
            fault.kind,
            fault.severity,
            subject.name,
            subject.version,
            self._message(),
            file=shown.member if shown else None,
            missing=() if fault.cause in (Cause.STACK, Cause.UNREAD) else tuple(self._names),
            partner=fault.partner if fault.partner != subject.name else None,
            culprit=self._foreign_culprit(),
            summary=f"needs {listed(self._short_names())}",
        )
        if locate and (folder := _off_path(fault, self._linkage)):
            return replace(
                finding,
                detail=f"the image has it in {folder}, which is not on the loader's search path",
                hint=f'ENV LD_LIBRARY_PATH="{folder}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"',
            )
        explain = {
            Cause.ABSENT: self._absent,
            Cause.OTHER_MAJOR: self._other_major,
            Cause.OTHER_BUILD: self._other_build,
            Cause.UNINSTALLED: self._uninstalled,
            Cause.IMPORT_ORDER: self._import_order,
            Cause.IN_DOUBT: self._in_doubt,
            Cause.UNREAD: self._unread,
            Cause.TOO_OLD: self._too_old,
            Cause.SHADOWED: self._shadowed,
            Cause.STACK: self._stack,
        }
        finding = explain[fault.cause](finding)
        detail = "; ".join(filter(None, [finding.detail, self._first.reason]))
        return replace(finding, detail=detail or None)

    def _foreign_culprit(self) -> NormalizedName | None:
        owners = {culprit.owner for culprit in self._culprits}
        owner = self._fault.culprit.owner if self._fault.culprit else None
        return owner.name if owner and self._subject not in owners else None

    def _short_names(self) -> list[str]:
        if self._fault.kind is Kind.MISSING_VERSION:
            return newest_versions(self._names)
        return list(dict.fromkeys(map(demangle, self._names)))

    def _message(self) -> str:
        fault, names = self._fault, listed(self._short_names())
        if fault.cause is Cause.UNREAD:
            return f"{names} could not be checked"
        if fault.culprit is None:
            return f"it opens {names} at run time"
        who, others = self._label(fault.culprit), len(self._culprits) - 1
        if others:
            who += f" and {others} other file{'s' if others > 1 else ''}"
        verb = "need" if others else "needs"
        return f"{who} {verb} {'an executable stack' if fault.cause is Cause.STACK else names}"

    def _label(self, library: Library) -> str:
        if library.owner is None:
            return library.path
        foreign = f" ({library.owner.name})" if library.owner != self._subject else ""
        return library.name + foreign

    def _release(self, name: NormalizedName | None) -> str:
        found = self._linkage.environment.distributions.get(name) if name else None
        return f"{found.name} {found.version}" if found else str(name)

    def _absent(self, finding: Finding) -> Finding:
        it = "it" if len(self._names) == 1 else "them"
        detail = self._instead() or f"the image does not have {it}"
        return replace(finding, detail=detail, mend=FixKind.SYSTEM)

    def _instead(self) -> str | None:
        others = [self._linkage.stock.other_majors(name) for name in self._names]
        found = [min(names, key=len) for names in others if names]
        suffixes = {name.removeprefix(stem(name)) for name in found}
        if len(found) == len(others) > 1 and len(suffixes) == 1:
            return f"the image has the {suffixes.pop()} of each"
        return f"the image has {listed(found)}" if found else None

    def _other_major(self, finding: Finding) -> Finding:
        fault, target = self._fault, self._target
        toolkit = next(filter(None, map(toolkit_of, self._names)), None)
        details = [self._instead()]
        has = target.rocm if toolkit and toolkit.vendor == "ROCm" else target.cuda
        summary = f"needs {toolkit}" if toolkit else str(finding.summary)
        if toolkit and has:
            summary += f", the image has {has.major}.{has.minor}"
            details[0] = details[0] or f"the image has {toolkit.vendor} {has.major}.{has.minor}"
        elif details[0]:
            summary += f", {details[0]}"
        if fault.partner:
            details.append(f"{self._release(fault.partner)} brings another major")
        if fault.remark:
            details.append(f"the copy in {fault.remark} is not loaded for it")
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
            hint=f"add {finding.partner} to the requirements",
            partner=None,
        )

    def _import_order(self, finding: Finding) -> Finding:
        strangers = listed(sorted({fault.remark for fault in self._faults if fault.remark}))
        return replace(
            finding,
            detail=f"only found in {strangers}, on which it does not depend, so it loads only "
            "after an import that has loaded that copy",
            mend=FixKind.SYSTEM,
        )

    def _in_doubt(self, finding: Finding) -> Finding:
        detail = f"it is not known whether that is there: {self._fault.remark}"
        return replace(finding, kind=Kind.NOT_CHECKED, detail=detail)

    def _unread(self, finding: Finding) -> Finding:
        return replace(finding, detail=self._fault.remark, summary=finding.message, partner=None)

    def _too_old(self, finding: Finding) -> Finding:
        fault = self._fault
        assert fault.provider
        provider = fault.provider
        if provider.owner and provider.owner != self._subject:
            detail = f"{self._release(provider.owner.name)} does not define"
            detail += " it" if len(self._names) == 1 else " them"
        elif since := sorted({each.remark for each in self._faults if each.remark}):
            detail = f"the image's {provider.name} is too old: new in {listed(since)}"
        else:
            detail = self._ceilings()
        summary = f"{finding.summary}; {detail}"
        return replace(finding, detail=detail, summary=summary, mend=FixKind.RELEASE)

    def _ceilings(self) -> str:
        families = {split_version(name)[0] for name in self._names}
        providers = {fault.provider for fault in self._faults if fault.provider}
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
        assert self._fault.provider
        path = self._fault.provider.path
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
            hint="ENV GLIBC_TUNABLES=glibc.rtld.execstack=2 allows it, at some cost to security",
            summary=f"needs an executable stack, which glibc {self._target.libc.version} refuses",
            mend=FixKind.RELEASE,
        )
