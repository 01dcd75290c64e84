"""The variables that hold a forge's token, and how they are hidden from other programs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

ANY_FORGE = "PINGUARD_TOKEN"
GITHUB = ("GITHUB_TOKEN", "GH_TOKEN")
GITHUB_ENTERPRISE = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
GITLAB = ("GITLAB_TOKEN",)
GITEA = ("GITEA_TOKEN", "FORGEJO_TOKEN")
VARIABLES = (ANY_FORGE, *GITHUB, *GITHUB_ENTERPRISE, *GITLAB, *GITEA)

_SHORTEST = 8
"""A shorter value is a placeholder, and would be found in any variable."""


@contextmanager
def withheld() -> Iterator[dict[str, str]]:
    """Hide from child processes every variable that holds a token. Yields the full environment."""
    original = dict(os.environ)
    tokens = [
        token for name in VARIABLES if len(token := original.get(name, "").strip()) >= _SHORTEST
    ]
    hidden = {
        name: os.environ.pop(name)
        for name, value in original.items()
        if name in VARIABLES or any(token in value for token in tokens)
    }
    try:
        yield original
    finally:
        os.environ.update(hidden)
