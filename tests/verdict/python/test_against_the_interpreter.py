"""Each case is two small wheels, `app` and `lib`, which the real interpreter imports too."""
# ruff: noqa: E501 (a case reads best on one line)

import subprocess
import sys
import zipfile

import pytest

from tests.kit.world import World, failures

IMAGE = f"python:3.{sys.version_info.minor}-slim-bookworm"
LAZY = "TABLE = {'here': 1}\ndef __getattr__(name):\n if name in TABLE:\n  return 1\n raise AttributeError"
FORWARDS = "import os\ndef __getattr__(name):\n return getattr(os, name)"
REPLACED = """import sys, types
class Lazy(types.ModuleType):
    def __init__(self, name, table):
        super().__init__(name)
        self.__dict__.update(dict.fromkeys(table["a"]))
table = {"a": ["here"]}
sys.modules[__name__] = Lazy(__name__, table)
"""
HOOK = """import sys, importlib.util as util
class Finder:
    def find_spec(self, name, path, target=None):
        return util.spec_from_loader(name, self) if name in ("made", "lib.made") else None
    def create_module(self, spec): pass
    def exec_module(self, module): pass
def install():
    sys.meta_path.append(Finder())
install()
"""
FRAME = """import sys
def export(*names, **more):
    sys._getframe(1).f_globals.update(dict.fromkeys([*names, *more]))
    return lambda function: function
"""
COPIES = "from . import a\nfor n in a.__all__:\n vars()[n] = 1"

# For app and then lib: its files, or the text of its __init__.py.
FAIL = {
    "gone": [
        ("import gone", ""),
        ("import gone.below", ""),
        ("class A:\n import gone", ""),
        ("import lib", "import gone"),
        ("from lib import sub", {"lib/__init__.py": "", "lib/sub.py": "import gone"}),
        ("import sys\nif sys.version_info >= (3, 8):\n import gone", ""),
        ("import sys\nif sys.version_info[0] == 2:\n pass\nelse:\n import gone", ""),
        ("import sys\nOLD = sys.version_info.major < 3\nif not OLD:\n import gone", ""),
        ("import sys, os\nif sys.platform.startswith('linux') and os.name == 'posix':\n import gone", ""),
        ("from typing import TYPE_CHECKING\nif not TYPE_CHECKING:\n import gone", ""),
        ("try:\n SETUP\nexcept NameError:\n SETUP = False\nif SETUP:\n pass\nelse:\n import gone", ""),
        ("try:\n __SETUP__\nexcept NameError:\n __SETUP__ = False\nif not __SETUP__:\n import gone\nprint(globals())", ""),
        ("try:\n import gone\nexcept ImportError:\n import Gone, gone_too", ""),
        ("try:\n import gone\nexcept ValueError:\n pass", ""),
        ("try:\n import gone\nexcept ImportError as e:\n raise RuntimeError('no') from e", ""),
        ("try:\n import gone\nexcept ImportError:\n import gone_too", ""),
        ("try:\n pass\nfinally:\n import gone", ""),
        ("try:\n import lib\nexcept ImportError:\n pass\nimport lib", "import gone"),
        ("import warnings\nwith warnings.catch_warnings():\n import gone", ""),
        ("def f():\n x = '''\nimport os\n'''\n y = [\n1]\nimport gone", ""),
        ("\ufeff# coding: utf-8\r\ndef f():\r\n\tpass\r\nimport gone\r\n", ""),
        ("import lib, gone", HOOK),
        ("import lib, gone", "import sys\nsys.path.append('/nowhere')"),
    ],
    "lib.gone": [
        ("import lib.gone", "gone_too = 1"),
        ("import lib.gone", "import sys\ndef f(seen, name):\n seen[sys.modules[name]] = 1"),
        ("from lib import gone", "def f():\n gone = 1"),
        ("from lib import gone", "class A:\n gone = 1"),
        ("from lib import gone", "class A:\n for n in 'x':\n  locals()[n] = 1"),
        ("from lib import gone", '"""gone"""\nx = "lib.gone"'),
        ("from lib import gone", {"lib/__init__.py": "from .a import *", "lib/a.py": "b = 1"}),
        ("from lib import gone", "from os import sep as gone\ndel gone"),
        ("from lib import gone", {"lib/__init__.py": COPIES, "lib/a.py": "__all__ = ['b']"}),
        ("from lib import gone", "def PytestTester(name): pass\ntest = PytestTester(__name__)"),
        ("from lib import gone", LAZY),
        ("from lib import gone", REPLACED),
        ("from lib import gone", {"lib/__init__.py": f"if False:\n from .a import *\n from .typo import *\n{LAZY}", "lib/a.py": "b = 1"}),
        ("from lib import gone", '"""Works like exec()."""'),
        ("from lib import gone", "import logging\nlog = logging.getLogger(__name__)"),
        ("import lib as x\ny = [x.gone.more]", ""),
        ("import lib\nclass A(lib.gone): pass", ""),
        ("import lib\n@lib.gone\ndef f(): pass", ""),
        ("import lib\ndef f(\n a=':',\n b=lib.gone,\n):\n pass", ""),
        ("try:\n from lib import gone\nexcept ModuleNotFoundError:\n pass", ""),
        ("import lib\ntry:\n lib.gone\nexcept ImportError:\n pass", ""),
    ],
    "lib._gone": [("from lib import _gone", {"lib/__init__.py": "from .a import *", "lib/a.py": "_gone = 1"})],
    "lib.sub.gone": [
        ("import lib\nlib.sub.gone", {"lib/__init__.py": "from . import sub", "lib/sub.py": ""}),
        ("from lib.sub import gone", {"lib/sub/__init__.py": ""}),
        ("from lib.sub import gone", {"lib.pth": "deep", "deep/lib/sub.py": ""}),
    ],
    "app.gone": [("from . import gone", ""), ("from .gone import x", "")],
    "collections.Mapping": [("import collections\nclass A(collections.Mapping): pass", "")],
}  # fmt: skip
PASS = [
    ("def f():\n import gone", ""),
    ("x = '''\nimport gone\n'''", ""),
    ("import os\nif os.environ.get('UNSET'):\n import gone", ""),
    ("import typing as t\nif t.TYPE_CHECKING:\n import gone", ""),
    ("if __name__ == '__main__':\n import gone", ""),
    ("import sys\nif sys.platform == 'win32' or sys.version_info < (3,):\n import gone", ""),
    ("ON = True\ndef off():\n global ON\n ON = False\noff()\nif ON:\n import gone", ""),
    ("ON = [1]\nON.clear()\nif ON:\n import gone", ""),
    ("for x in ():\n import gone", ""),
    ("try:\n import gone\nexcept Exception:\n gone = None\nelse:\n import gone_too", ""),
    ("try:\n import gone\nexcept ImportError:\n import lib", ""),
    ("try:\n import lib\nexcept ImportError:\n import gone", ""),
    ("try:\n import winreg\nexcept ImportError:\n pass\nelse:\n import gone", ""),
    ("errors = (ImportError,)\ntry:\n import gone\nexcept errors:\n pass", ""),
    ("try:\n import lib\nexcept OSError:\n pass", "try:\n import gone\nexcept ImportError:\n raise OSError"),
    ("from contextlib import suppress\nwith suppress(ImportError):\n import gone", ""),
    ("import lib\nwith lib.Quiet():\n import gone", "class Quiet:\n def __enter__(s): pass\n def __exit__(s, *a): return True"),
    ("import lib\nx = hasattr(lib, 'gone') and lib.gone\ny = lib.gone if x else lambda: lib.gone", ""),
    ("from __future__ import annotations\nimport lib\nx: lib.gone\ndef f(a: lib.gone): pass", ""),
    ("import lib\nlib = 'text'\nlib.upper", ""),
    ("import lib\nlib.x = 1\nlib.x, lib.__file__", ""),
    ("import lib\nfor n in ['x']:\n setattr(lib, n, 1)\nlib.x", ""),
    ("import collections.abc\ncollections.Mapping = collections.abc.Mapping\nimport lib", "from collections import Mapping"),
    ("from lib import x", "def f():\n global x\n x = 1\nf()"),
    ("from lib import x", "globals()['x'] = 1"),
    ("from lib import x", "for n in 'x':\n locals()[n] = 1"),
    ("from lib import x", "exec('x = 1')"),
    ("from lib import x", "import sys\nsetattr(sys.modules[__name__], 'xy'[0], 1)"),
    ("from lib import x, y, z", "for x in [1]: pass\n(y := 1)\nwith open(__file__) as z: pass"),
    ("from lib import sep", "from os import *"),
    ("from lib import x", "x = 1\ndel x\nx = 2"),
    ("from lib import x", "x = 1\nif not x:\n del x"),
    ({"app/__init__.py": "x = 1\nfrom . import a\ndel x", "app/a.py": "from . import x"}, ""),
    ("from lib import b", {"lib/__init__.py": COPIES, "lib/a.py": "__all__ = ['b']"}),
    ("from lib import bb", {"lib/__init__.py": COPIES + "\n vars()[n * 2] = 1", "lib/a.py": "__all__ = ['b']"}),
    ({"app/__init__.py": "from .a import xx", "app/a.py": "import lib\nlib.export('x' * 2)"}, FRAME),
    ("from lib.a.b import x, y, z", {"lib/__init__.py": "", "lib/frame.py": FRAME, "lib/a/c.py": "from ..frame import export", "lib/a/b.py": "from .c import export\nexport('x', y=1)\n@export('z')\ndef f(): pass"}),
    ("from lib import _x", {"lib/__init__.py": "from .a import *", "lib/a.py": "_x = 1\n__all__ = dir()"}),
    ("from lib import sep", FORWARDS),
    ("from lib import here", LAZY),
    ("from lib import here", REPLACED),
    ("from lib import x", {"lib/__init__.py": "from .a import fill\nfill(__name__)", "lib/a.py": "import sys\ndef fill(n):\n vars(sys.modules[n])['x'] = 1"}),
    ("from lib import x", {"lib/__init__.py": "from . import a", "lib/a.py": "import lib\nlib.x = 1"}),
    ("import lib\nlib.f.x", {"lib/__init__.py": "from .f import f", "lib/f.py": "class f:\n x = 1"}),
    ("from lib import f", {"lib/__init__.py": "f = 1", "lib/f.py": "import gone"}),
    ("import lib.data", {"lib/__init__.py": "", "lib/data/a.txt": ""}),
    ("import lib.made", HOOK),
    ("import lib, made", HOOK),
    ("import made", {"lib.py": HOOK, "lib.pth": "import lib"}),
    ("import lib, made", "import sys\nsys.modules['made'] = sys"),
    ("import lib.os", "import sys, os\nsys.modules[__name__ + '.os'] = os"),
    ("import lib.x", {"lib/__init__.py": "__path__.append(__path__[0] + '/in')", "lib/in/x.py": ""}),
    ("import lib, x", {"lib/__init__.py": "import sys\nsys.path.append(__path__[0] + '/in')", "lib/in/x.py": ""}),
    ("import lib\nx = 1", "import app"),
    ("import lib, space.b", {"lib/__init__.py": "import sys\nsys.path.append(__path__[0] + '/in')", "lib/in/space/b.py": "", "space/a.py": ""}),
    ({"app/__init__.py": "import sys\nsys.path.insert(0, __path__[0] + '/in')\nfrom lib import x\nimport lib.y", "app/in/lib/__init__.py": "x = 1", "app/in/lib/y.py": ""}, ""),
]  # fmt: skip
CASES = [(name, *case) for name, cases in FAIL.items() for case in cases]
CASES += [(None, *case) for case in PASS]


@pytest.mark.parametrize(("missing", "app", "lib"), CASES)
def test_it_fails_exactly_where_the_import_does(tmp_path, missing, app, lib):
    world = World(tmp_path)
    lib = {"lib/__init__.py": lib} if isinstance(lib, str) else lib
    app = {"app/__init__.py": app} if isinstance(app, str) else app
    for wheel in (world.add("lib", files=lib), world.add("app", files=app, requires=["lib"])):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(tmp_path / "site")
    code = f"import site; site.addsitedir({str(tmp_path / 'site')!r}); import app"
    real = subprocess.run([sys.executable, "-ISc", code], capture_output=True, check=False)
    assert bool(real.returncode) == bool(missing), real.stderr

    report = world.check("app", image=IMAGE)
    assert [each.missing for each in failures(report)] == ([(missing,)] if missing else [])
    assert len(report.findings) == bool(missing)
