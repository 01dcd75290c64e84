"""Run every check on a set of distributions, and trace each finding to the user's line."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.model.build import RequirementLine, UncheckedStep
from pinguard.model.config import Ignore
from pinguard.model.distribution import Distribution, FactRequest, FactValue
from pinguard.model.finding import Finding, FixKind, Verdict, not_checked
from pinguard.model.patterns import matches
from pinguard.model.report import Package
from pinguard.model.target import Target
from pinguard.verdict.assumptions import why_unproved
from pinguard.verdict.checks import CHECKS, Check
from pinguard.verdict.dependencies import Dependencies, Graph, build_graph
from pinguard.verdict.environment import Environment, StepChange
from pinguard.verdict.facts import Facts, Fetch, Store, cached
from pinguard.verdict.gpu.builds import uses_gpu
from pinguard.verdict.origins import Origins
from pinguard.verdict.rules import Rules


class CheckResult(NamedTuple):
    environment: Environment
    facts: Facts
    graph: Graph
    packages: tuple[Package, ...]
    findings: tuple[Finding, ...]
    optional: tuple[Finding, ...]
    ignored: frozenset[Ignore]
    failed_checks: tuple[Check, ...]

    @property
    def distributions(self) -> Mapping[NormalizedName, Distribution]:
        return self.environment.distributions

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity is Verdict.FAIL]


@dataclass(eq=False)
class Checker:
    target: Target
    rules: Rules
    fetch: Fetch | None = None
    """Reads the facts of wheels. The target reads those of its own packages."""
    ignores: Sequence[Ignore] = ()
    imports: Sequence[str] = ()
    required: Sequence[str] = ()
    store: Store | None = None
    own_code: Mapping[str, bytes] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.dependencies = Dependencies(self.target, self.rules)
        self._known: dict[FactRequest, FactValue] = {}

    def check(
        self,
        distributions: Sequence[Distribution],
        subjects: Iterable[NormalizedName],
        lines: Sequence[RequirementLine] = (),
        *,
        replaced: tuple[Distribution, ...] = (),
        unchecked_steps: tuple[UncheckedStep, ...] = (),
        partial: bool = False,
        switches: frozenset[str] = frozenset(),
        changes: tuple[StepChange, ...] = (),
        gpu_code: bool = True,
        checks: Sequence[Check] | None = None,
    ) -> CheckResult:
        by_name = {each.name: each for each in distributions}
        graph = build_graph({n: d.metadata for n, d in by_name.items()}, lines, self.dependencies)
        edges = {name: frozenset(e.name for e in found) for name, found in graph.edges.items()}
        # With no requirement lines, take the packages that no other depends on as requested.
        requested = graph.lines.keys() or by_name.keys() - frozenset().union(*edges.values())
        hardware = self.target.hardware if gpu_code else replace(self.target.hardware, gpus=())
        environment = Environment(
            replace(self.target, hardware=hardware),
            by_name,
            edges,
            subjects=frozenset(subjects),
            rules=self.rules,
            requested=frozenset(requested),
            imports=tuple(self.imports),
            required=tuple(self.required),
            partial=partial,
            replaced=replaced,
            unchecked_steps=unchecked_steps,
            switches=switches,
            changes=changes,
            requirements=graph.edges,
            own_code=self.own_code,
        )
        facts = Facts(self._fetch, self._known, self.store)
        by_check = facts.complete(lambda: _run_checks(environment, facts, checks or CHECKS))
        found = [finding for each in by_check.values() for finding in each]
        failed = (c for c, each in by_check.items() if Verdict.FAIL in (f.severity for f in each))
        origins = Origins(graph, environment, lines)
        optional = tuple(finding for finding in found if finding.severity is Verdict.OK)
        traced = [
            _traced(f, origins, graph, environment) for f in found if f.severity is not Verdict.OK
        ]
        traced += (_unchecked(step) for step in dict.fromkeys(unchecked_steps))
        findings, ignored = apply_ignores(traced, self.ignores)
        findings.sort(key=lambda f: (-f.severity.rank, f.package or "", f.kind.value, f.message))
        by_package: dict[NormalizedName | None, list[Finding]] = {}
        for finding in findings:
            by_package.setdefault(finding.package, []).append(finding)
        packages = tuple(_package(d, by_package.get(d.name, ())) for d in environment.checked)
        own = tuple(finding for finding in findings if not _is_repeat(finding, by_package))
        return CheckResult(
            environment, facts, graph, packages, own, optional, ignored, tuple(failed)
        )

    def _fetch(self, requests: Sequence[FactRequest]) -> Mapping[FactRequest, FactValue]:
        found = {r: self.target.files.answer(r) for r in requests if not r.distribution.artifact}
        if remote := [request for request in requests if request not in found]:
            assert self.fetch
            found.update(self.fetch(remote))
        return found


def _run_checks(
    environment: Environment, facts: Facts, checks: Sequence[Check]
) -> dict[Check, list[Finding]]:
    findings = {}
    for check in checks:
        findings[check] = _run(environment, facts, check)
        if facts.pending:
            break
    return findings


@cached
def _run(environment: Environment, facts: Facts, check: Check) -> list[Finding]:
    return list(check(environment, facts))


def _traced(finding: Finding, origins: Origins, graph: Graph, environment: Environment) -> Finding:
    name = finding.package
    if name is None or name not in environment.distributions:
        return finding
    line, ancestors = origins.of(name)
    chain: list[str] = list(ancestors)
    if line and chain and line.requirement.extras:
        chain[0] += f"[{','.join(sorted(line.requirement.extras))}]"
    distribution = environment.distributions[name]
    artifact = distribution.artifact
    finding = replace(
        finding,
        source=finding.source or (line.source if line else None),
        chain=tuple(chain),
        wheel=artifact.filename if artifact else None,
    )
    finding = _if_certain(finding, graph, environment)
    if finding.severity is Verdict.UNCHECKED:
        return replace(finding, incidental=_is_incidental(distribution, environment))
    return finding


def _unchecked(step: UncheckedStep) -> Finding:
    """Without the package's name in the message, a report groups those of one cause."""
    rest = step.reason.removeprefix(f"{step.package} ") if step.unreachable else step.reason
    message = rest if rest == step.reason else f"it {rest}"
    incidental = not step.python_packages
    return not_checked(
        message, step.package, source=step.source, hint=step.hint, incidental=incidental
    )


def _is_incidental(distribution: Distribution, environment: Environment) -> bool:
    is_sdist = distribution.artifact and not distribution.artifact.is_wheel
    unobtained = distribution.unread and not (is_sdist or distribution.location)
    return not (unobtained or uses_gpu(distribution, environment))


def _if_certain(finding: Finding, graph: Graph, environment: Environment) -> Finding:
    """A release fails only if it is known to be the one that gets installed."""
    if finding.severity is not Verdict.FAIL:
        return finding
    involved = {finding.package, finding.partner, finding.culprit} - {None}
    if step := next((s for s in environment.unchecked_steps if s.package in involved), None):
        severity, why = Verdict.UNCHECKED, f"{step.package} may be another release: {step.reason}"
    elif assumed := why_unproved(finding, graph, environment):
        severity, why = Verdict.UNCHECKED, assumed
    elif graph.guessed & involved:
        severity, why = Verdict.WARN, "it is a guess from an sdist, whose build may choose another"
    else:
        return finding
    detail = "; ".join(filter(None, [finding.detail, why]))
    return replace(finding, severity=severity, detail=detail, mend=FixKind.OTHER)


def _package(distribution: Distribution, findings: Sequence[Finding]) -> Package:
    worst = findings[0] if findings else None
    return Package(
        distribution.name,
        distribution.version,
        worst.severity if worst else Verdict.OK,
        (worst.summary or worst.message) if worst else None,
        distribution.artifact.filename if distribution.artifact else None,
    )


def _is_repeat(finding: Finding, others: Mapping[NormalizedName | None, list[Finding]]) -> bool:
    """The same is already reported for the dependency whose library causes it."""
    return finding.culprit is not None and any(
        (other.kind, other.severity) == (finding.kind, finding.severity)
        and other.culprit is None
        and set(finding.missing) <= set(other.missing)
        for other in others.get(finding.culprit, ())
    )


def apply_ignores(
    findings: Iterable[Finding], ignores: Sequence[Ignore]
) -> tuple[list[Finding], frozenset[Ignore]]:
    """What is left of the findings, and the ignores that matched."""
    left, used = [], set()
    for finding in findings:
        rest: Finding | None = finding
        for ignore in ignores:
            if rest and finding.package == ignore.package:
                narrowed = _without(rest, ignore)
                if narrowed != rest:
                    used.add(ignore)
                rest = narrowed
        if rest:
            left.append(rest)
    return left, frozenset(used)


def _without(finding: Finding, ignore: Ignore) -> Finding | None:
    if ignore.library is None or ignore.library == finding.kind.value:
        return None
    missing = tuple(name for name in finding.missing if not matches(name, (ignore.library,)))
    if missing == finding.missing:
        return finding
    message = finding.message.replace(", ".join(finding.missing), ", ".join(missing))
    return replace(finding, missing=missing, message=message) if missing else None
