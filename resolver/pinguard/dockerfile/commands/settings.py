"""An installer's options: from its command line, its variables and its configuration files."""

import configparser
import re
from contextlib import suppress

from pinguard.dockerfile.knowledge import known
from pinguard.dockerfile.shell.arguments import Arguments, grammar
from pinguard.dockerfile.shell.call import Call, is_true
from pinguard.dockerfile.text import Text, is_known
from pinguard.dockerfile.tree import Written
from pinguard.model.build import Indexes, Installer
from pinguard.project.options import cutoff, package_cutoffs, with_index_login, with_strategy

_USER_CONFIGURATION = "~/.config/pip/pip.conf"
_GLOBAL_CONFIGURATION = "/etc/pip.conf"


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
    options = _options(call, "uv", variables) | arguments.options
    for name in options.keys() & {"index", "index-url"}:
        options[name] = [_with_login(call, each) for each in options[name]]
    return Arguments(options, arguments.operands)


def _with_login(call: Call, index: Text) -> Text:
    named = re.fullmatch(r"([\w.-]+)=(.*)", index.value)
    return Text.at(with_index_login(named[2], named[1], call.env), call.source) if named else index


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
    paths = ["/etc/xdg/pip/pip.conf", _GLOBAL_CONFIGURATION]
    paths += [] if chosen else ["~/.pip/pip.conf", _USER_CONFIGURATION]
    paths += filter(None, (f"{environment}/pip.conf", chosen))
    parser = configparser.RawConfigParser(strict=False)
    for path in paths:
        if text := call.tree.read(call.path(path)):
            with suppress(configparser.Error):
                parser.read_string(text.value)
    sections = (parser[name] for name in ("global", "install") if name in parser)
    return {key: value for section in sections for key, value in section.items() if value}


def pip_config(call: Call, arguments: Arguments, environment: str) -> None:
    verb, name, value, *_ = *arguments.names, "", "", ""
    path = _GLOBAL_CONFIGURATION if arguments.has("global") else _USER_CONFIGURATION
    if arguments.has("site") and environment.startswith("/"):
        path = f"{environment}/pip.conf"
    if verb in ("set", "unset"):
        section, _, key = name.partition(".")
        entry = f"\n[{section}]\n{key.replace('_', '-')} = {' '.join(value.split())}\n"
        call.append(call.path(path), Written(Text.at(entry, call.source)))


def without_unknown_login(url: str) -> str:
    """Drop a login that is a build secret: the index may be public, or in the user's keyring."""
    return re.sub(r"(?<=://)[^/\0]*\0[^/]*@", "", url)


def _urls(arguments: Arguments, *options: str) -> list[str]:
    return list(map(without_unknown_login, arguments.values(*options)))


def read_indexes(arguments: Arguments, installer: Installer) -> Indexes:
    extra = _urls(arguments, "index", "extra-index-url")
    indexes = Indexes(
        index_url=next(reversed(_urls(arguments, "index-url")), None),
        extra_index_urls=tuple(dict.fromkeys(extra)),
        no_index=arguments.has("no-index"),
        trusted_hosts=tuple(filter(is_known, arguments.values("trusted-host"))),
        exclude_newer=cutoff(arguments.last("exclude-newer", "uploaded-prior-to") or ""),
        package_cutoffs=package_cutoffs(arguments.values("exclude-newer-package")),
    )
    if installer is Installer.PIP:
        return indexes
    return with_strategy(indexes, arguments.last("index-strategy"))


def blocker_in(arguments: Arguments) -> str | None:
    """Why a command with these options cannot be resolved here, if it cannot."""
    if option := next(filter(arguments.has, known("uv.unfollowed")), None):
        return f"--{option} is not followed"
    indexes = read_indexes(arguments, Installer.PIP)
    pages = (url for url in _urls(arguments, "find-links") if re.match("(?i)https?://", url))
    for url in filter(None, (indexes.index_url, *indexes.extra_index_urls, *pages)):
        if not is_known(url) or not re.match("(?i)https?://", url):
            return f"only the build can reach its index, {url}"
    return None
