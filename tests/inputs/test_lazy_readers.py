import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.kit.files import write

FILES = {
    "requirements.txt": "alpha",
    "pyproject.toml": "[project]\nname = 'app'\ndependencies = ['alpha']",
    "pylock.toml": "lock-version = '1.0'\npackages = [{name = 'alpha', version = '1'}]",
    "Dockerfile": "FROM python:3.12-slim\nCOPY . .\nRUN pip install -r requirements.txt",
}
READERS = {
    "read_config": "pinguard.project.config.tables",
    "read_dockerfile": "pinguard.dockerfile.builds",
    "read_folder": "pinguard.inputs.folder",
    "read_link": "pinguard.project.archives",
    "read_lock": "pinguard.project.lock.formats",
    "read_pyproject": "pinguard.project.pyproject.installing",
    "read_requirements": "pinguard.project.requirements",
}
READ = """
import sys
from pathlib import Path
from pinguard.project.config.location import load_config
from pinguard.inputs.arguments import read_inputs
load_config(Path())
[build] = read_inputs(sys.argv[1:])
print(build.steps[0].demands[0].requirement.name, *sys.modules)
"""


@pytest.mark.parametrize(
    ("given", "needed"),
    [
        ("alpha", []),
        ("alpha==1", []),
        ("requirements.txt", ["read_requirements"]),
        ("pyproject.toml", ["read_pyproject", "read_link"]),
        ("pylock.toml", ["read_lock", "read_pyproject", "read_link"]),
        ("Dockerfile", ["read_dockerfile", "read_requirements"]),
        (".", ["read_folder", "read_dockerfile", "read_requirements"]),
    ],
)
def test_an_input_imports_only_the_readers_that_it_needs(tmp_path, given, needed):
    write(FILES, tmp_path)
    output = subprocess.check_output([sys.executable, "-c", READ, given], cwd=tmp_path, text=True)
    asked, *imported = output.split()
    assert all(map(find_spec, READERS.values()))
    assert asked == "alpha"
    assert set(READERS.values()) & set(imported) == {READERS[name] for name in needed}
    assert "difflib" not in imported or given == "alpha"
