"""Judge an environment, in as many rounds as it takes to have the facts."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from posixpath import basename
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.model.distribution import Distribution, FactRequest, FactValue, Topic
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.sonames import is_shared_object
from pinguard.verdict.builds import judge_build, judge_platform, judge_replacements
from pinguard.verdict.environment import Environment
from pinguard.verdict.evidence import Evidence
from pinguard.verdict.hardware.judge import judge_hardware
from pinguard.verdict.imports import unknown_imports
from pinguard.verdict.linkage import Linkage
from pinguard.verdict.package import Assessment, Assessor
from pinguard.verdict.rules import Rules
from pinguard.verdict.wording import findings_for


class Judgement(NamedTuple):
    findings: tuple[Finding, ...] = ()
    optional: tuple[Finding, ...] = ()
    uses_image_gpu: frozenset[NormalizedName] = frozenset()
    """The packages that take GPU libraries from the image."""
    wants: frozenset[FactRequest] = frozenset()
    """Until this is empty, the rest is too."""


class Trial:
    def __init__(self, environment: Environment, rules: Rules) -> None:
        self.environment = environment
        self._rules = rules
        self._assessed: dict[Distribution, Assessment] = {}
        self._confirmed = -1
        self.linkage: Linkage

    def judge(self, answers: Mapping[FactRequest, FactValue]) -> Judgement:
        environment = self.environment
        confirmed = sum(want.fact == Topic.CONFIRMED for want in answers)
        if confirmed != self._confirmed:
            self._confirmed, self._assessed = confirmed, {}
            self.linkage = Linkage(environment, self._rules, answers)
        subjects = [environment.distributions[name] for name in sorted(environment.subjects)]
        wants: set[FactRequest] = set()
        for subject in subjects:
            if subject not in self._assessed and not subject.unread:
                evidence = Evidence(answers)
                assessment = self._assess(subject, evidence)
                wants |= evidence.wants
                if not evidence.wants:
                    self._assessed[subject] = assessment
        if wants:
            return Judgement(wants=frozenset(wants))
        essential = {subject.name: a.essential for subject, a in self._assessed.items()}
        evidence = Evidence(answers)
        overall = judge_hardware(environment, evidence, essential)
        overall += unknown_imports(environment, evidence)
        if evidence.wants:
            return Judgement(wants=frozenset(evidence.wants))
        return self._conclude(subjects, overall)

    def _assess(self, subject: Distribution, evidence: Evidence) -> Assessment:
        assessment = Assessor(subject, self.linkage, evidence).assess()
        # An inference may pass a library, but nothing is said against one on its strength.
        faults = {b.fault for b in assessment.decisive if b.fault.kind is not Kind.NOT_CHECKED}
        for library in {library for fault in faults for library in fault.rests_on}:
            if library.owner and library.elf and library.elf.inferred:
                evidence.confirmed(library.owner, library.member)
        missing = {
            b.fault.name for b in assessment.decisive if b.fault.kind is Kind.MISSING_LIBRARY
        }
        if odd := {basename(name) for name in missing if not is_shared_object(name)}:
            self._find_by_name(odd, evidence)
        return assessment

    def _find_by_name(self, names: set[str], evidence: Evidence) -> None:
        """Only files that are named like libraries have been read, but NEEDED can name any."""
        for distribution in self.environment.distributions.values():
            listing = None if distribution.unread else evidence.listing(distribution)
            for path in listing if isinstance(listing, tuple) else ():
                if basename(path) in names:
                    evidence.confirmed(distribution, path)

    def _conclude(self, subjects: Iterable[Distribution], overall: list[Finding]) -> Judgement:
        findings: list[Finding] = []
        optional: list[Finding] = []
        for subject in subjects:
            if subject.unread:
                findings += judge_build(subject, self.environment, self._rules)
                kind, severity = Kind.NOT_CHECKED, Verdict.UNCHECKED
                findings.append(
                    Finding(kind, severity, subject.name, subject.version, subject.unread)
                )
                continue
            assessment = self._assessed[subject]
            findings += judge_platform(subject, self.linkage.layout)
            findings += findings_for(subject, assessment.decisive, self.linkage, locate=True)
            parts = findings_for(subject, assessment.optional, self.linkage, locate=False)
            optional += [replace(part, severity=Verdict.OK) for part in parts]
        uses = frozenset(s.name for s, a in self._assessed.items() if a.uses_image_gpu)
        findings += judge_replacements(self.environment)
        return Judgement((*findings, *overall), tuple(optional), uses)
