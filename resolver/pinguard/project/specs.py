"""What one argument of `pip install` asks for, following it to the archive or folder it names."""

from packaging.requirements import Requirement

from pinguard.model.build import Installer, RequirementLine
from pinguard.model.source import Source
from pinguard.project.reading import Reading
from pinguard.project.spec_syntax import (
    parse_spec,
)
from pinguard.project.view import HERE, View


def parse_requirement(
    text: str,
    source: Source | None = None,
    *,
    editable: bool = False,
    view: View = HERE,
    installer: Installer = Installer.PIP,
    no_deps: bool = False,
) -> Reading:
    spec = parse_spec(text, source, editable=editable)
    if isinstance(spec, Requirement):
        return Reading.of(RequirementLine(spec, source))
    # Imported late: most runs name only packages, and these readers slow the start.
    if spec.is_folder:
        from pinguard.project.pyproject.installing import read_local

        return read_local(spec, source, view, installer, no_deps)
    from pinguard.project.archives import read_link

    return read_link(spec, source, view)
