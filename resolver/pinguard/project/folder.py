from pinguard.project.names import PROJECT_FILES as PROJECT_FILES
from pinguard.project.pyproject.project import Project as Project
