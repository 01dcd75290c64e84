"""Judge a set of distributions, and say of each finding through which line it came."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.model.build import RequirementLine, UncheckedStep
from pinguard.model.config import Ignore
from pinguard.model.distribution import Distribution, FactRequest, FactValue
from pinguard.model.finding import Finding, FixKind, Kind, Verdict
from pinguard.model.report import Package
from pinguard.model.target import Target
from pinguard.solve.graph import Dependencies, Graph, build_graph
from pinguard.solve.ignores import apply_ignores
from pinguard.verdict.environment import Environment
from pinguard.verdict.rules import Rules
from pinguard.verdict.trial import Judgement, Trial

Fetch = Callable[[Sequence[FactRequest]], Mapping[FactRequest, FactValue]]


class Outcome(NamedTuple):
    trial: Trial
    graph: Graph
    packages: tuple[Package, ...]
    findings: tuple[Finding, ...]
    optional: tuple[Finding, ...]
    uses_image_gpu: frozenset[NormalizedName]
    ignored: frozenset[Ignore]

    @property
    def distributions(self) -> Mapping[NormalizedName, Distribution]:
        return self.trial.environment.distributions

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity is Verdict.FAIL]


class Judge:
    def __init__(
        self,
        target: Target,
        rules: Rules,
        fetch: Fetch | None = None,
        *,
        ignores: Sequence[Ignore] = (),
        imports: Sequence[str] = (),
        required: Sequence[str] = (),
    ) -> None:
        """`fetch` answers for wheels; the target answers for what is installed on it."""
        self.target = target
        self.dependencies = Dependencies(target, rules)
        self.answers: dict[FactRequest, FactValue] = {}
        self._rules = rules
        self._fetch = fetch
        self._ignores = ignores
        self._imports = tuple(imports)
        self._required = tuple(required)

    def judge(
        self,
        distributions: Sequence[Distribution],
        subjects: Iterable[NormalizedName],
        demands: Sequence[RequirementLine] = (),
        *,
        replaced: tuple[Distribution, ...] = (),
        gaps: tuple[UncheckedStep, ...] = (),
        partial: bool = False,
        switches: frozenset[str] = frozenset(),
        gpu_code: bool = True,
    ) -> Outcome:
        by_name = {each.name: each for each in distributions}
        graph = build_graph({n: d.metadata for n, d in by_name.items()}, demands, self.dependencies)
        edges = {name: frozenset(e.name for e in found) for name, found in graph.edges.items()}
        # With nothing asked for, what no other package needs must have been.
        requested = graph.demands.keys() or by_name.keys() - frozenset().union(*edges.values())
        hardware = self.target.hardware if gpu_code else replace(self.target.hardware, gpus=())
        environment = Environment(
            replace(self.target, hardware=hardware),
            by_name,
            edges,
            subjects=frozenset(subjects),
            requested=frozenset(requested),
            imports=self._imports,
            required=self._required,
            partial=partial,
            replaced=replaced,
            gaps=gaps,
            switches=switches,
        )
        trial = Trial(environment, self._rules)
        while (judgement := trial.judge(dict(self.answers))).wants:
            self.learn(judgement.wants)
        return self._conclude(trial, graph, judgement)

    def learn(self, wants: Iterable[FactRequest]) -> None:
        remote = []
        for want in wants:
            if want.distribution.artifact:
                remote.append(want)
            else:
                self.answers[want] = self.target.files.answer(want)
        if remote:
            assert self._fetch
            self.answers.update(self._fetch(remote))

    def _conclude(self, trial: Trial, graph: Graph, judgement: Judgement) -> Outcome:
        environment = trial.environment
        traced = (_traced(finding, graph, environment) for finding in judgement.findings)
        findings, ignored = apply_ignores([*traced, *_gap_findings(environment)], self._ignores)
        findings.sort(key=lambda f: (-f.severity.rank, f.package or "", f.kind.value, f.message))
        by_package: dict[NormalizedName | None, list[Finding]] = {}
        for finding in findings:
            by_package.setdefault(finding.package, []).append(finding)
        packages = tuple(
            _package(environment.distributions[name], by_package.get(name, ()))
            for name in sorted(environment.subjects)
        )
        own = tuple(finding for finding in findings if not _is_echo(finding, by_package))
        return Outcome(
            trial, graph, packages, own, judgement.optional, judgement.uses_image_gpu, ignored
        )


def _traced(finding: Finding, graph: Graph, environment: Environment) -> Finding:
    name = finding.package
    if name is None or name not in environment.distributions:
        return finding
    demand = graph.demand_for(name)
    chain: list[str] = list(reversed(graph.ancestors(name)))
    if demand and chain:
        extras = ",".join(sorted(demand.requirement.extras))
        chain[0] += f"[{extras}]" if extras else ""
    artifact = environment.distributions[name].artifact
    finding = replace(
        finding,
        source=finding.source or (demand.source if demand else None),
        chain=tuple(chain),
        wheel=artifact.filename if artifact else None,
    )
    return _if_certain(finding, graph, environment)


def _if_certain(finding: Finding, graph: Graph, environment: Environment) -> Finding:
    """A release fails only if it is known to be the one that gets installed."""
    if finding.severity is not Verdict.FAIL:
        return finding
    involved = {finding.package, finding.partner, finding.culprit} - {None}
    if gap := next((gap for gap in environment.gaps if gap.package in involved), None):
        severity, doubt = Verdict.UNCHECKED, f"{gap.package} may be another release: {gap.reason}"
    elif graph.guessed & involved:
        severity, doubt = (
            Verdict.WARN,
            "it is a guess from an sdist, whose build may choose another",
        )
    else:
        return finding
    detail = "; ".join(filter(None, [finding.detail, doubt]))
    return replace(finding, severity=severity, detail=detail, mend=FixKind.OTHER)


def _gap_findings(environment: Environment) -> Iterator[Finding]:
    for gap in dict.fromkeys(environment.gaps):
        yield Finding(
            Kind.NOT_CHECKED, Verdict.UNCHECKED, gap.package, None, gap.reason, source=gap.source
        )


def _package(distribution: Distribution, findings: Sequence[Finding]) -> Package:
    worst = findings[0] if findings else None
    return Package(
        distribution.name,
        distribution.version,
        worst.severity if worst else Verdict.OK,
        (worst.summary or worst.message) if worst else None,
        distribution.artifact.filename if distribution.artifact else None,
    )


def _is_echo(finding: Finding, others: Mapping[NormalizedName | None, list[Finding]]) -> bool:
    """It only repeats what is already said of the wheel in which the cause lies."""
    return finding.culprit is not None and any(
        (other.kind, other.severity) == (finding.kind, finding.severity)
        and other.culprit is None
        and set(finding.missing) <= set(other.missing)
        for other in others.get(finding.culprit, ())
    )
