"""An installer's options: its command line, over its variables, over its configuration files."""

import configparser
from contextlib import suppress

from pinguard.dockerfile.knowledge import known
from pinguard.dockerfile.shell.arguments import Arguments, grammar
from pinguard.dockerfile.shell.call import Call, is_true
from pinguard.dockerfile.text import Text

USER_CONFIGURATION = "~/.config/pip/pip.conf"
GLOBAL_CONFIGURATION = "/etc/pip.conf"


def pip_settings(call: Call, arguments: Arguments, environment: str) -> Arguments:
    if arguments.has("isolated"):
        return arguments
    variables = {
        name[4:].lower(): value
        for name, value in call.env.items()
        if name.startswith("PIP_") and value
    }
    defaults = _options(call, "pip", _configured(call, environment))
    options = defaults | _options(call, "pip", variables)
    for name, values in arguments.options.items():
        options[name] = [*options.get(name, ()), *values]
    return Arguments(options, arguments.operands)


def uv_settings(call: Call, arguments: Arguments) -> Arguments:
    """Unlike pip's, an option on uv's command line replaces its variable."""
    variables = {
        option: call.env[name]
        for name, option in known("uv.variables").items()
        if call.env.get(name)
    }
    return Arguments(_options(call, "uv", variables) | arguments.options, arguments.operands)


def _options(call: Call, tool: str, settings: dict[str, str]) -> dict[str, list[Text]]:
    rules, options = grammar(tool), dict[str, list[Text]]()
    for key, value in settings.items():
        name = rules.names.get(f"--{key.replace('_', '-')}")
        if name in rules.valued:
            options[name] = Text.at(value, call.source).fields()
        elif name:
            # pip stores this one the other way round, so it is "false" that turns isolation off.
            inverted = tool == "pip" and name == "no-build-isolation"
            options |= {name: []} if is_true(value) != inverted else {}
    return options


def _configured(call: Call, environment: str) -> dict[str, str]:
    chosen = call.setting("PIP_CONFIG_FILE")
    if chosen == "/dev/null":
        return {}
    paths = ["/etc/xdg/pip/pip.conf", GLOBAL_CONFIGURATION]
    paths += [] if chosen else ["~/.pip/pip.conf", USER_CONFIGURATION]
    paths += filter(None, (f"{environment}/pip.conf", chosen))
    parser = configparser.RawConfigParser(strict=False)
    for path in paths:
        if text := call.tree.read(call.path(path)):
            with suppress(configparser.Error):
                parser.read_string(text.value)
    sections = (parser[name] for name in ("global", "install") if name in parser)
    return {key: value for section in sections for key, value in section.items() if value}
