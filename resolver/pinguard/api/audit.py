"""Hold wheels against their own claims, before they are published."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from pinguard.api.options import Options
from pinguard.api.run import open_repository
from pinguard.api.settings import find_config, with_index_options
from pinguard.model.artifact import Artifact
from pinguard.model.build import Indexes, Step
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Unread
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.finding import Finding, Verdict, not_checked
from pinguard.model.report import Package, Report, TargetReport
from pinguard.model.source import Source
from pinguard.model.target import Libc, Python, Target
from pinguard.model.text import one_line
from pinguard.net.urls import is_remote, local_path
from pinguard.project.text import source_of
from pinguard.targets.described.files import DescribedFiles
from pinguard.verdict.audit.auditor import audit_wheels
from pinguard.verdict.audit.tags import can_judge
from pinguard.verdict.audit.wheel import linux_platform
from pinguard.verdict.checker import apply_ignores
from pinguard.verdict.facts import Facts
from pinguard.verdict.rules import load_rules
from pinguard.wheels.index.filenames import SDIST_SUFFIXES
from pinguard.wheels.repository import Repository
from pinguard.wheels.zip.checksums import verify_checksums

NO_TARGET = Target(
    "the wheels' own claims",
    exact=False,
    arch="",
    libc=Libc("", Version("0")),
    python=Python(Version("0"), "", ()),
    files=DescribedFiles(),
)
_MODULE_SUFFIXES = ("-linux-gnu.so", "-linux-musl.so", ".abi3.so")
_OTHER_PLATFORM = "not for Linux on x86_64 or aarch64"


def audit(wheels: Sequence[Path | str] | Path | str, options: Options | None = None) -> Report:
    """`wheels` are paths, patterns, folders or URLs. The one target has a row for each wheel.

    A wheel that cannot be read is in `Report.errors`; `PinguardError` means that none could.
    """
    options = options or Options()
    given = [str(each) for each in ([wheels] if isinstance(wheels, Path | str) else wheels)]
    config = find_config((), options)
    rules = load_rules(config.rules)
    with open_repository(options, go_on=False) as repository:
        artifacts = list(dict.fromkeys(map(repository.direct, _named_wheels(given))))
        read, damaged = _read(filter(_is_readable, artifacts), repository)
        if not read:
            raise next(iter(damaged.values()), _nothing_to_audit(artifacts))
        earlier = _EarlierReleases(repository, options)
        pairs = {each: earlier.wheel_before(artifact) for artifact, each in read.items()}
        found = audit_wheels(pairs, rules, NO_TARGET, Facts(repository.answers, {}))
        packages, findings = [], []
        for artifact in (each for each in artifacts if each not in damaged):
            if artifact in read:
                own = [*found[read[artifact]], *earlier.unchecked.get(artifact, ())]
            else:
                own = [
                    not_checked(_OTHER_PLATFORM, artifact.name, artifact.version, incidental=True)
                ]
            own, _ = apply_ignores((_placed(each, artifact) for each in own), config.ignores)
            own.sort(key=lambda finding: -finding.severity.rank)
            packages.append(_row(artifact, own))
            findings += own
        target = TargetReport(
            NO_TARGET,
            tuple(packages),
            tuple(findings),
            notes=(*earlier.notes, *repository.notes),
            warnings=(*repository.warnings, *(each.message for each in repository.outages[:1])),
        )
        skipped = tuple(_placed(not_checked(e.message, hint=e.hint), a) for a, e in damaged.items())
        errors = (*skipped, *earlier.outages[:1])
        return Report((target,), repository.bytes_downloaded, skipped, errors)


def _named_wheels(given: Sequence[str]) -> Iterator[str]:
    """Patterns are expanded here too, since the GitHub action has no shell to do it."""
    for text in given:
        if "://" in text or os.path.isfile(text):
            found = [text]
        elif os.path.isdir(text):
            found = sorted(glob.glob(os.path.join(glob.escape(text), "*.whl")))
        else:
            found = sorted(glob.glob(text, recursive=True))
        if not found:
            cause = "holds no wheel" if os.path.isdir(text) else "matches no file"
            hint = "name wheels or their folder, as in `pinguard audit wheelhouse`"
            raise PinguardError(f"{one_line(text)} {cause}", hint=hint)
        # `dist/*` also names the sdist, which has nothing built.
        yield from (each for each in found if not each.endswith(SDIST_SUFFIXES))


def _is_readable(artifact: Artifact) -> bool:
    platform = linux_platform(artifact.tags)
    return can_judge(platform[1]) if platform else any(t.platform == "any" for t in artifact.tags)


def _nothing_to_audit(artifacts: Sequence[Artifact]) -> PinguardError:
    cause = f"the wheels are {_OTHER_PLATFORM}" if artifacts else "no wheel was named"
    return PinguardError(f"nothing could be audited: {cause}")


def _read(
    artifacts: Iterable[Artifact], repository: Repository
) -> tuple[dict[Artifact, Distribution], dict[Artifact, PinguardError]]:
    read, damaged = {}, {}
    for artifact in artifacts:
        try:
            distribution = _distribution(artifact, repository)
            if not is_remote(artifact.url):
                verify_checksums(local_path(artifact.url))
            read[artifact] = distribution
        except PinguardError as error:
            damaged[artifact] = error
    return read, damaged


def _distribution(artifact: Artifact, repository: Repository) -> Distribution:
    [distribution] = repository.distributions([artifact])
    if distribution.unread:  # Under --offline-ok the repository does not raise.
        raise UnreachableError(distribution.unread)
    for path, elf in distribution.libraries.items():
        # Any other such file may be data, and is only left unchecked.
        if isinstance(elf, Unread) and path.endswith(_MODULE_SUFFIXES):
            raise PinguardError(f"{artifact.filename}: its module {path} is damaged: {elf.reason}")
    return distribution


def _placed(finding: Finding, artifact: Artifact) -> Finding:
    is_local = not is_remote(artifact.url)
    source = source_of(local_path(artifact.url)) if is_local else Source(artifact.filename)
    return replace(finding, source=source, wheel=artifact.filename)


def _row(artifact: Artifact, findings: Sequence[Finding]) -> Package:
    row = Package(artifact.name, artifact.version, Verdict.OK, wheel=artifact.filename)
    if not findings:
        return row
    worst = findings[0]
    return replace(row, verdict=worst.severity, reason=worst.summary or worst.message)


class _EarlierReleases:
    def __init__(self, repository: Repository, options: Options) -> None:
        self._repository = repository
        self._options = options
        self._indexes: Indexes = with_index_options(Step(), options).indexes
        self.notes: dict[str, None] = {}
        self.unchecked: dict[Artifact, list[Finding]] = {}
        self.outages: list[Finding] = []

    def wheel_before(self, artifact: Artifact) -> Distribution | None:
        if self._options.offline:
            self.notes["--offline: no wheel was compared with the release before it"] = None
            return None
        if linux_platform(artifact.tags) is None:
            return None
        try:
            before = self._find(artifact)
            distribution = _distribution(before, self._repository) if before else None
        except PinguardError as error:
            message = f"it was not compared with the release before it: {error.message}"
            hint = "--offline leaves that comparison out"
            self.unchecked[artifact] = [not_checked(message, artifact.name, artifact.version)]
            if isinstance(error, UnreachableError) and not self._options.offline_ok:
                self.outages.append(not_checked(error.message, hint=hint))
            return None
        said = f"was compared with {before.version}" if before else "has no earlier wheel like it"
        self.notes[f"{artifact.name} {artifact.version} {said}"] = None
        return distribution

    def _find(self, artifact: Artifact) -> Artifact | None:
        """The newest earlier release for its platform; of that, the wheel for its Python if any."""
        lookup = self._repository.lookup(artifact.name, self._indexes)
        if lookup.unanswered:
            raise next(iter(lookup.unanswered.values()))
        releases = lookup.releases
        own, platform = artifact.version, linux_platform(artifact.tags)
        abis = {(tag.interpreter, tag.abi) for tag in artifact.tags}
        for version in releases:
            is_earlier = Version(version.public) < Version(own.public)
            if not is_earlier or version.local != own.local:
                continue
            if version.is_prerelease and not self._options.pre:
                continue
            files = (each for each in releases.files(version) if each.yanked is None)
            if like := [each for each in files if linux_platform(each.tags) == platform]:
                return max(like, key=lambda f: any((t.interpreter, t.abi) in abis for t in f.tags))
        return None
