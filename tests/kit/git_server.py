"""Repositories that the real `git http-backend` serves on loopback."""

import os
import subprocess

from tests.kit.files import write
from tests.kit.loopback import Said, Server


class GitServer(Server):
    def __init__(self, folder):
        self.folder = folder
        self.filters = True
        super().__init__(self._answer)

    def git(self, name, *arguments):
        who = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
        command = ["git", "-C", self.folder / name, *who, *arguments]
        return subprocess.check_output(command, text=True).strip()

    def commit(self, name, files, tag=None):
        """Gives the repository's URL."""
        write(files, self.folder / name)
        self.git(name, "init", "--quiet", "--initial-branch=main")
        self.git(name, "add", "--all")
        self.git(name, "commit", "--quiet", "--message=more")
        if tag:
            self.git(name, "tag", "--annotate", "--message=release", tag)
        return f"{self.origin}/{name}"

    def _answer(self, asked):
        path, _, query = asked.path.partition("?")
        env = {f"HTTP_{k.upper().replace('-', '_')}": v for k, v in asked.headers.items()}
        env |= {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": asked.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": asked.headers.get("content-type", ""),
        }
        command = ["git", "-c", f"uploadpack.allowFilter={self.filters}", "http-backend"]
        done = subprocess.run(command, env=env, input=asked.body, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Said(int(headers.pop("Status", "200")[:3]), body, headers)
