"""Move a Dockerfile to another image: change its FROM, rename what is for the old CUDA, and fix."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.api.check import check_jobs
from pinguard.api.fix.draft import Draft
from pinguard.api.fix.pins import add_pins
from pinguard.api.fix.search import FixSearch
from pinguard.api.jobs import Job, find_jobs
from pinguard.api.options import Options
from pinguard.api.pin import pin_together
from pinguard.api.plan.images import dropped_gpus
from pinguard.api.plan.recipe import index_urls
from pinguard.api.plan.renames import for_major, named_majors, spelling
from pinguard.api.results import target_report
from pinguard.api.run import require_checked, solver_for
from pinguard.data import table
from pinguard.model.build import Build, RequirementLine
from pinguard.model.errors import PinguardError
from pinguard.model.finding import Finding, Verdict
from pinguard.model.plan import FleetPlan, ImagePlan, Migration, Refusal, Rename
from pinguard.model.report import TargetReport
from pinguard.project.reading import unique
from pinguard.project.text import read_text
from pinguard.solve.constraint_file import is_pinguards
from pinguard.solve.pins import moves_between
from pinguard.solve.restrictions import Restrictions
from pinguard.solve.solver import Solver
from pinguard.verdict.gpu.builds import is_vendor_wheel
from pinguard.wheels.repository import Repository
from pinguard.wiring.edits import NotEditableError
from pinguard.wiring.final_stage import with_base
from pinguard.wiring.requirement_text import RequirementText


def migrate(build: Build, options: Options, repository: Repository) -> FleetPlan:
    assert options.image
    inputs = [str(build.dockerfile)]
    plain = replace(options, image=None)
    return _Migrator(inputs, plain, repository, Draft.of(inputs, options)).run(build, options.image)


@dataclass
class _Migrator:
    inputs: Sequence[str]
    options: Options
    repository: Repository
    draft: Draft
    notes: list[str] = field(default_factory=list)

    def run(self, build: Build, image: str) -> FleetPlan:
        before = self._versions_today()
        self._change_images(build, image)
        job = self._job()
        if job.options.image or job.options.root or job.options.snapshot:
            problem = "the configuration names the image, so the FROM line would not count"
            raise PinguardError(problem, hint="take it out, or name another file with --config")
        solver = self._solver(job)
        result = solver.solve().result
        require_checked(job, result)
        breaks = tuple(each.with_remedies() for each in result.failures)
        renames = tuple(self._rename(job, solver, result.findings))
        job, report = self._fix()
        with self.draft.reading():
            text = read_text(Path(self.inputs[0]))
        after = {package.name: package.version for package in report.packages}
        migration = Migration(
            breaks,
            moves_between(before, after) if before else (),
            "".join(edit.patch() for edit in self.draft.edits()),
            tuple(change.command() for change in self.draft.locks.values()),
        )
        found = ImagePlan(
            text,
            replace(report, notes=(*report.notes, *self.notes, *dropped_gpus(job.target))),
            unique(each.name for each in job.build.os_packages if not each.removed),
            unique(url for step in job.build.steps for url in index_urls(step)),
            renames=renames,
        )
        failures = [each for each in report.findings if each.severity is Verdict.FAIL]
        refusals = (
            Refusal(name, tuple(f for f in failures if name in f.machines or not f.machines))
            for name in found.machines or [None]
        )
        return FleetPlan((found,), tuple(each for each in refusals if each.findings), migration)

    def _job(self) -> Job:
        with self.draft.reading():
            client, clones = self.repository.client, self.repository.clones
            return find_jobs(self.inputs, self.options, client, clones=clones).jobs[0]

    def _solver(self, job: Job) -> Solver:
        with self.draft.reading():
            return solver_for(job, job.build.steps, self.repository)

    def _versions_today(self) -> dict[NormalizedName, Version]:
        try:
            return self._solver(self._job()).dry_run.install(Restrictions()).versions
        except PinguardError as error:
            self.notes.append(f"what the old image installs is not known: {error.message}")
            return {}

    def _change_images(self, build: Build, image: str) -> None:
        """A stage that compiles for it moves along, if the new image's toolkit is a known one."""
        assert build.image_source
        changes = {build.image_source: image}
        rows = (row["images"] for row in table("plan")["toolkits"] if image in row["images"])
        devel, repository = next(rows, [None])[-1], (build.image or "").partition(":")[0]
        for builder in unique(step.builder for step in build.steps if step.builder):
            if builder.image == build.image:
                changes[builder.source] = image
            elif devel and builder.image.partition(":")[0] == repository:
                changes[builder.source] = devel
            else:
                self.notes.append(f"the stage at {builder.source} stays on {builder.image}")
        for source, new in changes.items():
            with self.draft.reading():
                self.draft = self.draft.with_edit(with_base(source, new))

    def _rename(self, job: Job, solver: Solver, findings: Sequence[Finding]) -> Iterator[Rename]:
        """A vendor's wheel that still works stays, since a framework may need just that one."""
        cuda, faulty = job.target.cuda, {finding.package for finding in findings}
        lines = [
            (line, for_major(line, cuda.major, finder))
            for finder in solver.dry_run.finders
            for line in finder.step.demands
            if cuda and named_majors([line]) - {cuda.major}
            if line.name in faulty or not is_vendor_wheel(line.name)
        ]
        for old, new in unique(pair for pair in lines if pair[0] != pair[1]):
            rename = Rename(spelling(old.requirement), spelling(new.requirement))
            try:
                self._respell(old, new)
                yield rename
            except NotEditableError as error:
                self.notes.append(f"change {rename.before} to {rename.after}: {error.message}")

    def _respell(self, old: RequirementLine, new: RequirementLine) -> None:
        if old.locked or old.hashes:
            raise NotEditableError(f"{old.source} is a lock, so edit its source and lock again")
        draft = self.draft
        with draft.reading():
            draft = draft.with_edit(RequirementText(old).renamed(spelling(new.requirement)))
        if old.requirement.specifier != new.requirement.specifier:
            renamed = replace(new, requirement=copy(new.requirement))
            renamed.requirement.specifier = old.requirement.specifier
            with draft.reading():
                edit = RequirementText(renamed).with_specifier(str(new.requirement.specifier))
            draft = draft.with_edit(edit)
        self.draft = draft

    def _fix(self) -> tuple[Job, TargetReport]:
        """Add `fix`'s edits to the draft, and give the verdict under them."""
        with self.draft.reading():
            report, solved = check_jobs(self.inputs, self.options, self.repository)
            search = FixSearch(self.inputs, self.options, self.repository, self.draft, solved)
            add_pins(search, search.run(report))
        self.draft, job = search.draft, search.jobs[0].job
        with self.draft.reading():
            if any(is_pinguards(edit.after) for edit in self.draft.edits()):
                [(pinned, _)] = pin_together([job], self.repository)
                return job, replace(pinned, file=None, warnings=())
        result = self._solver(job).solve().result
        return job, target_report(result, {f.package: () for f in result.failures if f.package})
