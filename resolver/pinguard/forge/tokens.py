"""Where a forge's token may stand, and how it is kept from other programs."""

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
    """Take each token, and each variable that repeats one, out of what a child process inherits.

    Gives the environment as it was.
    """
    whole = dict(os.environ)
    tokens = [token for name in VARIABLES if len(token := whole.get(name, "").strip()) >= _SHORTEST]
    taken = {
        name: os.environ.pop(name)
        for name, value in whole.items()
        if name in VARIABLES or any(token in value for token in tokens)
    }
    try:
        yield whole
    finally:
        os.environ.update(taken)
