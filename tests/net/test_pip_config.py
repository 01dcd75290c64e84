import json
import subprocess
import sys

import pytest

from pinguard.model.errors import PinguardError
from pinguard.net.pip_config import read_pip_config

ASK_PIP = """
import json
from pip._internal.commands import create_command
o = create_command("install").parse_args([])[0]
print(json.dumps([o.index_url, o.extra_index_urls, o.timeout, o.retries, bool(o.no_index)]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="places files where Linux has them")
@pytest.mark.parametrize("named_file", [True, False])
def test_settings_are_layered_as_pip_layers_them(tmp_path, monkeypatch, named_file):
    files = {
        "system/pip/pip.conf": "[global]\ntimeout=1\nno-index=yes\n[install]\nretries=7",
        ".pip/pip.conf": "[global]\nindex_url=https://legacy.example.org\nretries=8",
        "user/pip/pip.conf": "[global]\nindex-url=https://user.example.org\n"
        "extra-index-url=\n  https://a.example.org\n  https://b.example.org/%20\n"
        "[download]\nindex-url=https://download.example.org",
        "named": "[global]\nindex-url=https://named.example.org\nextra-index-url=https://c.example.org",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for name in ("PIP_CONFIG_FILE", "PIP_TIMEOUT"):
        monkeypatch.delenv(name)
    if named_file:
        monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "named"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "system"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user"))
    monkeypatch.setenv("PIP_DEFAULT_TIMEOUT", "3")
    monkeypatch.setenv("PIP_INDEX_URL", "")

    config = read_pip_config()

    assert json.loads(subprocess.check_output([sys.executable, "-c", ASK_PIP])) == [
        config.text("index-url"),
        list(config.words("extra-index-url")),
        config.number("timeout", 0),
        config.number("retries", 0),
        config.flag("no-index"),
    ]


def test_a_broken_file_is_named_but_not_quoted(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text("index-url = hunter2\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    with pytest.raises(PinguardError, match=r"pip\.conf") as caught:
        read_pip_config()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("value", ["soon", "-1", "nan"])
def test_a_value_of_the_wrong_kind_is_refused(monkeypatch, value):
    monkeypatch.setenv("PIP_TIMEOUT", value)
    with pytest.raises(PinguardError, match="timeout"):
        read_pip_config().number("timeout", 1)
    with pytest.raises(PinguardError, match="true or false"):
        read_pip_config().flag("timeout")
