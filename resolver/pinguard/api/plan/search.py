"""The best image for one group of machines: the newest releases, and then the smallest image."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from itertools import islice

from pinguard.api.plan.attempt import Attempt, GpuChecker, frozen, is_for_toolkit, with_remedies
from pinguard.api.plan.images import Images, ToolkitImages, toolkits_for
from pinguard.api.plan.recipe import Recipe
from pinguard.api.plan.renames import for_major, lacks_major, named_majors
from pinguard.api.plan.torch import TorchChoice
from pinguard.api.results import checker_for, target_report
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.gpu import NVIDIA, Hardware
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.install import Installation
from pinguard.solve.pin_search import PinnedSolution, find_pins
from pinguard.solve.restrictions import Restrictions
from pinguard.solve.solver import Solver
from pinguard.wheels.repository import Repository

MAX_TORCH_BUILDS = 3
"""Of those from PyTorch's index that are tried for one group."""
_MAX_ROUNDS = 4
"""A new OS package or a moved release can reveal another missing library."""


@dataclass
class ImageSearch:
    repository: Repository
    images: Images
    hardware: Hardware

    def solver(self, recipe: Recipe) -> Solver:
        target, images = self.images.target(recipe, self.hardware), self.images
        plain = checker_for(target, images.options, images.config, self.repository)
        checker = GpuChecker(**{each.name: getattr(plain, each.name) for each in fields(plain)})
        return Solver(self.repository, checker, [recipe.step], offline_ok=self.repository.goes_on)

    def resolve(self, recipe: Recipe) -> Installation:
        return self.solver(recipe).dry_run.install(Restrictions())

    def best(self, start: Recipe) -> Attempt:
        solver = self.solver(start)
        about_machines = (f for f in solver.checker.check([], []).failures if f.machines)
        if impossible := (*about_machines, *self._without_major(start)):
            return Attempt(start, impossible)
        torch = TorchChoice(solver, self.resolve(start))
        return self._with_other_torch(start, torch) if torch.failures else self._on_any_image(start)

    def _without_major(self, start: Recipe) -> Iterator[Finding]:
        """Left as they are, `cupy` and `jax` would pass: one unread, and the other on the CPU."""
        is_nvidia = any(gpu.vendor == NVIDIA for gpu in self.hardware.gpus)
        if is_nvidia and not self._is_fixed and not any(toolkits_for(self.hardware)):
            for line in filter(lacks_major, start.step.demands):
                said = "it needs a CUDA major, and none suits each of these GPUs and drivers"
                yield Finding(Kind.NO_GPU_CODE, Verdict.FAIL, line.name, None, said)

    def failures_of(self, attempt: Attempt) -> tuple[Finding, ...]:
        """Of another group's choice, on these machines."""
        assert attempt.solution
        recipe = frozen(attempt.recipe, attempt.solution)
        solver = self.solver(recipe)
        torch = TorchChoice(solver, self.resolve(recipe))
        return tuple(torch.failures or solver.solve().result.failures)

    def _with_other_torch(self, start: Recipe, torch: TorchChoice) -> Attempt:
        """A build that can be read comes before a newer one that is known only from the table."""
        failure = torch.failures[0]
        assert failure.version
        best, unread, notes = Attempt(start, tuple(torch.failures)), None, []
        for version, index, step in islice(torch.from_its_own_index(start.step), MAX_TORCH_BUILDS):
            recipe = replace(start, step=step)
            with suppress(UnresolvableError):
                if self.resolve(recipe).choices[torch.name].artifact:
                    best = self._on_any_image(recipe)
                else:
                    unread = recipe
                    notes.append(
                        f"by PyTorch's build scripts {torch.name} {version} would run too, "
                        f"but {index} did not answer"
                    )
                if unread or not best.failures:
                    break
        if best.failures and torch.fallback:
            with suppress(UnresolvableError):
                best = self._on_any_image(replace(start, step=torch.capped(start.step)))
                best = replace(best, notes=tuple(notes))
        if best.failures and unread:
            best = self._on_any_image(unread)
        passed_over = ((torch.name, failure.version, failure), *best.passed_over)
        return replace(best, passed_over=passed_over)

    def _on_any_image(self, start: Recipe) -> Attempt:
        """The requirements keep the CUDA major that they name, if that works."""
        attempts: list[Attempt] = []
        errors: list[UnresolvableError] = []
        named, plain = named_majors(start.step.demands), {}
        for major, recipe in self._variants(start):
            try:
                if recipe not in plain:
                    plain[recipe] = self._settle(recipe, stop_for_toolkit=not self._is_fixed)
                found = [plain[recipe]]
                if major and plain[recipe].lacks_toolkit and not self._is_fixed:
                    toolkits = self.images.toolkits(major, self.hardware)
                    found = list(self._on_toolkits(recipe, toolkits)) or [_without_image(found[0])]
            except UnresolvableError as error:
                errors.append(error)
                continue
            attempts += found
            best = max(found, key=lambda each: each.rank)
            if best.rank[:2] == (0, 0) and (major in named or not best.passed_over):
                return best
        if not attempts:
            raise errors[0]
        return max(attempts, key=lambda each: each.rank)

    @property
    def _is_fixed(self) -> bool:
        return self.images.options.image is not None

    def _variants(self, start: Recipe) -> Iterator[tuple[int | None, Recipe]]:
        """The requirements as they are spelt for each major that the machines can run."""
        vendors = {each.version.major: each.vendor for each in toolkits_for(self.hardware)}
        named, step = named_majors(start.step.demands), start.step
        finder = self.solver(start).dry_run.finders[0]
        if not vendors:
            yield None, start
        for major in sorted(vendors, key=lambda major: major not in named):
            is_cuda = vendors[major] == NVIDIA.toolkit and bool(self.hardware.machines)
            lines = (for_major(line, major, finder) if is_cuda else line for line in step.demands)
            yield major, replace(start, step=replace(step, demands=tuple(lines)))

    def _on_toolkits(self, recipe: Recipe, toolkits: list[ToolkitImages]) -> Iterator[Attempt]:
        """Find the releases where nothing is missing, and then the smallest image that has all."""
        for toolkit in toolkits:
            *smaller, fullest = toolkit.images
            full = self._settle(replace(recipe, image=fullest))
            if full.failures or not full.solution:
                yield full
                continue
            step = frozen(full.recipe, full.solution).step
            trials = (
                self._settle(replace(recipe, image=image, step=step), stop_for_toolkit=True)
                for image in (recipe.image, *smaller)
            )
            found = next((each for each in trials if each.rank >= full.rank), full)
            recipe_found = replace(found.recipe, step=full.recipe.step)
            yield replace(found, recipe=recipe_found, passed_over=full.passed_over)
            if full.rank[:2] == (0, 0):
                return

    def _settle(self, recipe: Recipe, *, stop_for_toolkit: bool = False) -> Attempt:
        """With `stop_for_toolkit`, no release moves for lack of a library that an image has."""
        for _ in range(_MAX_ROUNDS):
            solver = self.solver(recipe)
            start = solver.solve()
            attempt = _attempt(recipe, solver, PinnedSolution(start))
            if stop_for_toolkit and attempt.lacks_toolkit:
                break
            fuller = with_remedies(recipe, start.result)
            if fuller == recipe and start.result.failures:
                pinned = find_pins(solver, start, allow_major=True)
                attempt = _attempt(recipe, solver, pinned)
                fuller = with_remedies(recipe, pinned.solution.result)
            if fuller == recipe:
                break
            recipe = fuller
        return attempt


def _without_image(attempt: Attempt) -> Attempt:
    why = "no known image with it starts on each of these drivers and knows each of these GPUs"
    failures = (
        replace(each, detail=why).with_remedies() if is_for_toolkit(each) else each
        for each in attempt.failures
    )
    return replace(attempt, failures=tuple(failures))


def _attempt(recipe: Recipe, solver: Solver, pinned: PinnedSolution) -> Attempt:
    assert isinstance(solver.checker, GpuChecker)
    result, only_warned = pinned.solution.result, solver.checker.only_warned
    findings = zip(result.findings, target_report(result, pinned.unfixed).findings, strict=True)
    failures, warnings = [], []
    for plain, finding in findings:
        if plain in only_warned or finding.severity is Verdict.WARN:
            warnings.append(finding)
        elif finding.severity is Verdict.FAIL:
            failures.append(finding)
    passed_over = tuple((*each.release, each.finding) for each in pinned.exclusions if each.finding)
    return Attempt(recipe, tuple(failures), tuple(warnings), solver, pinned.solution, passed_over)
