from pinguard.project.wiring.uv import pinned_project as pinned_project
from pinguard.project.wiring.uv import project_of as project_of
from pinguard.project.wiring.uv import with_pins as with_pins
