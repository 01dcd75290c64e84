"""The constraints that an image itself gives to pip, as NGC's do to protect their torch."""

from dataclasses import replace

from pinguard.model.build import Build, Installer, RequirementLine, Step
from pinguard.model.source import Source
from pinguard.model.target import Target
from pinguard.model.text import physical_lines
from pinguard.project.text import read_text

_VARIABLE = "PIP_CONSTRAINT"


def with_image_constraints(build: Build, target: Target) -> Build:
    """Only an exact target has the files to read."""
    paths = target.env.get(_VARIABLE, "").split()
    # A Dockerfile that names such a file nearly always does so to edit or empty it.
    recipe = read_text(build.dockerfile) if paths and build.dockerfile else ""
    limits = tuple(c for path in paths if path not in recipe for c in _constraints(target, path))
    if not limits:
        return build
    steps = (
        replace(step, constraints=(*step.constraints, *limits)) if _inherits(step) else step
        for step in build.steps
    )
    return replace(build, steps=tuple(steps))


def _constraints(target: Target, path: str) -> tuple[RequirementLine, ...]:
    text = target.files.text(path)
    if not isinstance(text, str):
        return ()
    lines = [
        (line.rstrip("\r\n"), Source(path, number))
        for number, line in enumerate(physical_lines(text), 1)
    ]
    from pinguard.project.requirements import read_requirements  # Few images have such a file.

    reading = read_requirements(lines, constraints=True, env=target.env, locate=lambda _: None)
    # A file that a URL names lies in the image, where the package is installed already.
    return tuple(each for each in reading.step.constraints if not each.requirement.url)


def _inherits(step: Step) -> bool:
    value = step.run.constraint_variable if step.run else None
    return step.installer is Installer.PIP and (value is None or f"${{{_VARIABLE}}}" in value)
