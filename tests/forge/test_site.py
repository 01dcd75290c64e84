import pytest

from pinguard.forge.server import ForgeKind, parse_remote
from pinguard.forge.site import Destination, find_site
from pinguard.model.errors import PinguardError

ACTIONS = {
    "GITHUB_SERVER_URL": "https://code.example.org",
    "GITHUB_API_URL": "https://code.example.org/api/v3",
    "GITHUB_REPOSITORY": "team/app",
    "GITHUB_REF": "refs/heads/next",
    "GITHUB_TOKEN": "hub",
}
GITLAB_CI = {
    "CI_SERVER_URL": "https://example.org/lab",
    "CI_API_V4_URL": "https://example.org/lab/api/v4",
    "CI_PROJECT_PATH": "a/b/c",
    "CI_COMMIT_BRANCH": "trunk",
    "GITLAB_TOKEN": "lab",
}
TOKENS = {"GITHUB_TOKEN": "hub", "GITLAB_TOKEN": "lab", "FORGEJO_TOKEN": "tea"}


def site(address, env, **given):
    return find_site(parse_remote("origin", address), Destination(**given), env)


@pytest.mark.parametrize(
    ("address", "env", "given", "expected"),
    [
        ("git@github.com:a/b.git", TOKENS, {}, "github https://api.github.com a/b None hub"),
        (
            "ssh://git@ssh.github.com:443/a/b",
            TOKENS,
            {},
            "github https://api.github.com a/b None hub",
        ),
        (
            "https://u:p@gitlab.com/a/b/c.git/",
            TOKENS,
            {},
            "gitlab https://gitlab.com/api/v4 a/b/c None lab",
        ),
        ("https://codeberg.org/a/b", TOKENS, {}, "gitea https://codeberg.org/api/v1 a/b None tea"),
        (
            "git@code.example.org:team/app",
            ACTIONS,
            {},
            "github https://code.example.org/api/v3 team/app next hub",
        ),
        (
            "git@code.example.org:team/other",
            ACTIONS,
            {},
            "github https://code.example.org/api/v3 team/other None hub",
        ),
        (
            "../mirror.git",
            ACTIONS,
            {"base": "old"},
            "github https://code.example.org/api/v3 team/app old hub",
        ),
        (
            "git@code.example.org:team/app",
            ACTIONS | {"GITEA_ACTIONS": "true"},
            {},
            "gitea https://code.example.org/api/v1 team/app next hub",
        ),
        (
            "https://ci:job@example.org/lab/a/b/c.git",
            GITLAB_CI,
            {},
            "gitlab https://example.org/lab/api/v4 a/b/c trunk lab",
        ),
        (
            "http://example.org:3000/tea/a/b",
            TOKENS,
            {"forge": ForgeKind.FORGEJO},
            "gitea http://example.org:3000/tea/api/v1 a/b None tea",
        ),
        (
            "git@example.org:a/b",
            {"GH_ENTERPRISE_TOKEN": "own"},
            {"forge": ForgeKind.GITHUB},
            "github https://example.org/api/v3 a/b None own",
        ),
        (
            "work:a/b",
            TOKENS | {"PINGUARD_TOKEN": "any\n"},
            {"api_url": "https://api.github.com/", "repo": "c/d"},
            "github https://api.github.com c/d None any",
        ),
    ],
)
def test_the_forge_is_found_as_a_user_expects(address, env, given, expected):
    found = site(address, env, **given)
    assert [
        found.kind.value,
        found.api,
        found.repository,
        str(found.base),
        found.token,
    ] == expected.split()
    assert "token=" not in repr(found)


@pytest.mark.parametrize(
    ("address", "env", "given"),
    [
        ("https://gitlab.com/a/b", {"GITHUB_TOKEN": "hub", "CI_JOB_TOKEN": "job"}, {}),
        ("https://github.com/a/b", ACTIONS, {}),
        ("https://gitlab.com/a/b", GITLAB_CI, {}),
        ("https://example.org/a/b", TOKENS, {"forge": ForgeKind.GITHUB}),
        ("https://example.org/a/b", ACTIONS, {"api_url": "https://example.org/api/v3"}),
    ],
)
def test_a_token_goes_only_to_the_forge_that_it_is_meant_for(address, env, given):
    with pytest.raises(PinguardError, match="there is no token for"):
        site(address, env, **given)


@pytest.mark.parametrize(
    ("address", "env", "given", "message"),
    [
        ("https://github.com.example.org/a/b", TOKENS, {}, "cannot tell which forge"),
        ("C:/repositories/app", TOKENS, {}, "cannot tell which forge"),
        ("git@github.com:a/b", TOKENS, {"repo": "a/../../user"}, "does not name a repository"),
        ("git@github.com:a/b", TOKENS, {"api_url": "example.org"}, "not a valid http"),
        ("git@github.com:a/b", {"GH_TOKEN": "a\nhost=b"}, {}, "GH_TOKEN holds something other"),
    ],
)
def test_what_is_unclear_is_refused(address, env, given, message):
    with pytest.raises(PinguardError, match=message):
        site(address, env, **given)
