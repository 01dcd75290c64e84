"""Which images and releases run the requirements on all machines of a fleet."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from packaging.version import Version

from pinguard.api.hardware import named_hardware
from pinguard.api.options import Options
from pinguard.api.plan.attempt import Attempt
from pinguard.api.plan.groups import fewest_groups
from pinguard.api.plan.images import Images
from pinguard.api.plan.inputs import one_build, one_step, project_pythons
from pinguard.api.plan.migration import migrate
from pinguard.api.plan.recipe import Recipe
from pinguard.api.plan.result import checked_plan
from pinguard.api.plan.search import ImageSearch
from pinguard.api.run import open_repository, outage_errors
from pinguard.api.settings import chosen_targets, find_config, over
from pinguard.model.build import Build
from pinguard.model.errors import PinguardError
from pinguard.model.finding import Verdict
from pinguard.model.gpu import Hardware, Machine
from pinguard.model.plan import FleetPlan, Refusal
from pinguard.model.text import listed
from pinguard.net.errors import UNREACHABLE_HINT
from pinguard.solve.explain import UnresolvableError
from pinguard.targets.hardware.machines import fleet_of
from pinguard.wheels.repository import Repository

Group = tuple[Machine, ...]


def plan(inputs: Sequence[str] | str = (), options: Options | None = None) -> FleetPlan:
    """The fewest images that serve the machines. It writes nothing.

    With a Dockerfile and `options.image`, it is the migration of that Dockerfile to the image.
    """
    given = options or Options()
    inputs = [inputs] if isinstance(inputs, str) else list(inputs)
    if given.root or given.snapshot or len(given.targets) > 1:
        raise PinguardError("plan chooses the image, and takes at most one --image or --target")
    config = find_config(inputs, given)
    named = chosen_targets(config, given.targets)[0] if given.targets else config.defaults
    options = over(given, replace(named, image=None, root=None, snapshot=None))
    build = one_build(inputs, options, named)
    options = replace(options, arch=options.arch or build.arch)
    with open_repository(options) as repository:
        if build.dockerfile and options.image:
            found = migrate(build, given, repository)
            found = replace(found, errors=outage_errors(repository, options))
        else:
            found = _for_fleet(build, Images(options, config, repository.client), repository)
        return replace(found, bytes_downloaded=repository.bytes_downloaded)


def _for_fleet(build: Build, images: Images, repository: Repository) -> FleetPlan:
    options = images.options
    named = _machines(options)
    fleet = tuple(sorted(named, key=_age))
    step = one_step(build, options)
    plain = images.plain(project_pythons(build))
    recipes = [Recipe(image, python, step) for python, image in plain.items()]
    start = _first_recipe(recipes, ImageSearch(repository, images, Hardware()))
    errors = outage_errors(repository, options)

    def search(group: Group) -> ImageSearch:
        hardware = fleet_of(sorted(group, key=named.index)) if group else Hardware()
        return ImageSearch(repository, images, hardware)

    @cache
    def best(group: Group) -> Attempt:
        options.progress(
            f"planning for {listed([m.name for m in group]) or 'any machine'}", 0, None
        )
        return search(group).best(start)

    # A machine that has no plan of its own must not split the others.
    alone: list[Group] = [(machine,) for machine in fleet] or [()]
    refused = [each for each in alone if best(each).failures] if best(fleet).failures else []
    served = [machine for machine in fleet if (machine,) not in refused]
    groups = fewest_groups(served, lambda group: not best(group).failures) if fleet else [()]
    unserved = [Refusal(each[0].name if each else None, best(each).failures) for each in refused]
    plans = []
    for group in (each for each in groups if each not in refused):
        found = checked_plan(best(group), search(group), step, build)
        if failures := tuple(f for f in found.report.findings if f.severity is Verdict.FAIL):
            unserved += [Refusal(name, failures) for name in found.machines or [None]]
            continue
        first = groups[0]
        forcing = (m for m in group if group != first and best((*first, m)).failures)
        if machine := next(forcing, None):
            why = search((machine,)).failures_of(best(first)) or best((*first, machine)).failures
            found = replace(
                found, split=Refusal(machine.name, tuple(f.with_remedies() for f in why))
            )
        plans.append(found)
    return FleetPlan(tuple(plans), tuple(unserved), errors=errors)


def _machines(options: Options) -> Group:
    """`--gpu` and `--driver` name one."""
    hardware = named_hardware(options)
    if hardware.machines or not (hardware.gpus or hardware.driver):
        return hardware.machines
    gpus = ",".join(gpu.name or gpu.architecture for gpu in hardware.gpus) or "any GPU"
    return (Machine("@".join(filter(None, (gpus, hardware.driver))), hardware),)


def _age(machine: Machine) -> tuple[bool, int, Version]:
    """By this order, alike machines stand side by side: NVIDIA's first, from the oldest."""
    oldest = min((gpu.capability for gpu in machine.hardware.gpus), default=0)
    return not oldest, oldest, Version(machine.hardware.driver or "0")


def _first_recipe(recipes: Sequence[Recipe], search: ImageSearch) -> Recipe:
    """On the first Python for which the requirements resolve, unless another has more wheels."""
    errors = []
    for number, recipe in enumerate(recipes):
        try:
            choices = search.resolve(recipe).choices.values()
        except UnresolvableError as error:
            errors.append(error)
            continue
        if not choices and search.repository.outages:
            outage = search.repository.outages[0]
            raise outage.reworded(outage.message, hint=outage.hint or UNREACHABLE_HINT)
        sdists = [each for each in choices if each.artifact and not each.artifact.is_wheel]
        for other in recipes[number + 1 :] if sdists else ():
            finder = search.solver(other).dry_run.finders[0]
            files = (finder.best_file(each.name, each.version) for each in sdists)
            if any(file and file.is_wheel for file in files):
                with suppress(UnresolvableError):
                    search.resolve(other)
                    return other
        return recipe
    raise errors[0]
