"""Images built byte by byte, as archives and behind a stand-in registry."""

import gzip
import hashlib
import io
import json
import tarfile
from pathlib import Path
from typing import NamedTuple

from tests.kit.loopback import Said
from tests.kit.roots import Symlink

FOLDER = None
OCI = "application/vnd.oci.image"


class HardLink(NamedTuple):
    target: str


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def tar_of(files):
    """`files` is a mapping, or pairs where a path comes twice."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for path, content in files.items() if isinstance(files, dict) else files:
            member = tarfile.TarInfo(path.removeprefix("/"))
            member.mode = 0o755
            if content is FOLDER:
                member.type = tarfile.DIRTYPE
            elif isinstance(content, Symlink):
                member.type, member.linkname = tarfile.SYMTYPE, content.target
            elif isinstance(content, HardLink):
                member.type, member.linkname = tarfile.LNKTYPE, content.target.lstrip("/")
            else:
                content = content.encode() if isinstance(content, str) else content
                member.size = len(content)
            tar.addfile(member, io.BytesIO(content) if member.isreg() else None)
    return buffer.getvalue()


def gzipped(content):
    return gzip.compress(content, 1, mtime=0)


class Image:
    def __init__(self, *layers, env=(), history=(), arch="amd64", compress=gzipped):
        self.arch = arch
        self.tars = [layer if isinstance(layer, bytes) else tar_of(layer) for layer in layers]
        self.blobs = {}
        self.config = {
            "architecture": arch,
            "os": "linux",
            "config": {"Env": list(env), "Labels": None},
            "rootfs": {"type": "layers", "diff_ids": [digest_of(tar) for tar in self.tars]},
        }
        if history:
            self.config["history"] = [{"created_by": step} for step in history]
        self.layers = [self._add(compress(tar), "layer.v1.tar+gzip") for tar in self.tars]
        config = self._add(self.config, "config.v1+json")
        manifest = {"schemaVersion": 2, "config": config, "layers": self.layers}
        self.top = self._add(manifest, "manifest.v1+json")

    def _add(self, content, kind):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.blobs[digest_of(content)] = content
        return {"mediaType": f"{OCI}.{kind}", "digest": digest_of(content), "size": len(content)}

    def beside(self, *others):
        """Put it into an index with images for other platforms."""
        entries = [
            {**each.top, "platform": {"os": "linux", "architecture": each.arch}}
            for each in (*others, self)
        ]
        attestation = {**self.top, "platform": {"os": "unknown", "architecture": "unknown"}}
        for other in others:
            self.blobs |= other.blobs
        index = {"schemaVersion": 2, "manifests": [attestation, *entries]}
        self.top = self._add(index, "index.v1+json")
        return self

    def oci_files(self):
        files = {f"blobs/{d.replace(':', '/')}": content for d, content in self.blobs.items()}
        index = json.dumps({"schemaVersion": 2, "manifests": [self.top]})
        return files | {"oci-layout": '{"imageLayoutVersion": "1.0.0"}', "index.json": index}

    def docker_files(self, tag="team/base:1"):
        config = json.dumps(self.config).encode()
        name = f"{digest_of(config).partition(':')[2]}.json"
        layers = {f"{number}/layer.tar": tar for number, tar in enumerate(self.tars)}
        manifest = [{"Config": name, "RepoTags": [tag], "Layers": list(layers)}]
        return layers | {name: config, "manifest.json": json.dumps(manifest)}

    def save(self, path):
        Path(path).write_bytes(tar_of(self.oci_files()))
        return Path(path)

    def answer(self, asked, tag="1"):
        """As a registry would that has it under that tag."""
        wanted = asked.path.rpartition("/")[2]
        digest = self.top["digest"] if wanted == tag else wanted
        if digest in self.blobs:
            return Said(body=self.blobs[digest], headers={"Docker-Content-Digest": digest})
        return Said(200 if asked.path == "/v2/" else 404)
