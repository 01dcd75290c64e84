"""Check what is already installed. It needs no network, and is what the bundle runs."""

from dataclasses import replace

from pinguard.api.options import Options
from pinguard.api.results import checker_for, target_report, unused_ignores
from pinguard.api.settings import find_config, over
from pinguard.api.target import find_target
from pinguard.model.errors import PinguardError
from pinguard.model.finding import FixKind, Kind
from pinguard.model.remedy import Advice
from pinguard.model.report import Report

_OF_PYTHON_CODE = (Kind.MISSING_MODULE, Kind.MISSING_NAME)


def check_installed(options: Options | None = None) -> Report:
    """Check the packages of this system's Python, or of the one under `root` or in `snapshot`."""
    return installed_report(options or Options(), "`pinguard fix` names a checked command")


def installed_report(options: Options, then: str) -> Report:
    """`then` ends the advice for a failure that another release may fix."""
    if options.image is not None:
        problem = "there is nothing to check on that image"
        hint = "name a requirement or a project, or pass a `pinguard snapshot` of the image"
        raise PinguardError(problem, hint=hint)
    config = find_config((), options)
    # The configuration's image and Python describe a build; this is about what is really here.
    here = replace(config.defaults, image=None, root=None, snapshot=None, python=None, arch=None)
    options = over(options, here)
    target = find_target(options, config)
    distributions = target.files.installed(target.python)
    if not distributions:
        python = target.python
        problem = f"no packages are installed for {python.command or f'Python {python.minor}'}"
        hint = "choose the interpreter with --python, or name a requirement or a project"
        raise PinguardError(problem, hint=hint)
    names = (each.name for each in distributions)
    result = checker_for(target, options, config).check(distributions, names)
    advice = "install another release of {}: " + then
    unfixed = {
        name: [Advice(advice.format(failure.partner if failure.mend is FixKind.PARTNER else name))]
        for failure in result.failures
        if (name := failure.package)
        if failure.mend is FixKind.RELEASE or (failure.kind in _OF_PYTHON_CODE and failure.partner)
    }
    # An ignore may well be meant for another of the project's images.
    installed = [i for i in config.ignores if i.package in result.distributions]
    warnings = unused_ignores(replace(config, ignores=tuple(installed)), result.ignored)
    return Report((replace(target_report(result, unfixed), warnings=tuple(warnings)),))
