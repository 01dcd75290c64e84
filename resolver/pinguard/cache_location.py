"""Where the cache lies."""

import os

RESULT = "result-v1-{}.json"


def cache_location() -> str:
    if named := os.environ.get("PINGUARD_CACHE_DIR"):
        return os.path.abspath(os.path.expanduser(named))
    import platformdirs  # The bundle does not carry it.

    try:
        return platformdirs.user_cache_dir("pinguard", appauthor=False)
    except (RuntimeError, KeyError):
        return "~"  # No home: a relative path is never written to.
