"""A temporary repository that borrows the checkout's objects and settings.

Fetched commits, the index and new objects all land here, so the user's clone stays as it is, even
a shallow one.
"""

import os
import shutil
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from pinguard.forge.git import Checkout, Git, GitError

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "core.safecrlf=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
_FOLDER_DEPENDENT = ("user.name", "user.email", "core.sshCommand")
"""Often set through `includeIf "gitdir:..."`, which the temporary folder does not match."""
_DEFAULT_AUTHOR = {"user.name": "pinguard", "user.email": "pinguard@noreply.invalid"}


class Scratch:
    def __init__(self, checkout: Checkout, folder: Path) -> None:
        places = {
            "GIT_DIR": str(folder),
            "GIT_COMMON_DIR": str(folder),
            "GIT_WORK_TREE": str(checkout.root),
            "GIT_INDEX_FILE": str(folder / "index"),
            "GIT_OBJECT_DIRECTORY": str(folder / "objects"),
        }
        hashes = checkout.git("rev-parse", "--show-object-format")
        Git(checkout.root, places)("init", "--quiet", "--template=", f"--object-format={hashes}")
        (folder / "objects/info/alternates").write_bytes(bytes(checkout.internal("objects")))
        (folder / "info").mkdir(exist_ok=True)
        for name in ("shallow", "info/exclude", "info/attributes"):
            if (original := checkout.internal(name)).is_file():
                shutil.copyfile(original, folder / name)
        carried = {
            key: checkout.setting(key) or _DEFAULT_AUTHOR.get(key) for key in _FOLDER_DEPENDENT
        }
        settings = (
            f"include.path={checkout.internal('config')}",
            *(f"{key}={value}" for key, value in carried.items() if value),
            *_SETTINGS,
        )
        self.git = Git(checkout.root, places, settings)

    def has(self, commit: str) -> bool:
        # A partial clone would otherwise fetch it, with all its history.
        git = replace(self.git, env={**self.git.env, "GIT_NO_LAZY_FETCH": "1"})
        try:
            git("cat-file", "-e", commit)
        except GitError:
            return False
        return True

    def read(self, commit: str) -> tuple[str, str]:
        """Its tree and its message."""
        head, _, message = self.git("cat-file", "commit", commit).partition("\n\n")
        return head.split()[1], message

    def differing(self, commit: str, paths: Collection[str]) -> list[str]:
        """The paths that differ between the work tree and `commit`, except ignored files."""
        self.git("read-tree", commit)
        changed = self.git.names("ls-files", "--modified", "--", *paths)
        new = self.git.names("ls-files", "--others", "--exclude-standard", "--", *paths)
        return sorted({*changed, *new})

    def tree(self, commit: str, files: Mapping[str, bytes]) -> str:
        """The tree of `commit` with these files written."""
        self.git("read-tree", commit)
        for path, content in files.items():
            blob = self.git("hash-object", "-w", "--stdin", f"--path={path}", feed=content)
            executable = self.git("ls-files", "--stage", "--", path).startswith("100755")
            mode = "100755" if executable else "100644"
            self.git("update-index", "--add", "--cacheinfo", mode, blob, path)
        return self.git("write-tree", "--missing-ok")

    def commit(self, tree: str, parent: str, message: str) -> str:
        return self.git("commit-tree", "--no-gpg-sign", "-p", parent, tree, feed=message.encode())
