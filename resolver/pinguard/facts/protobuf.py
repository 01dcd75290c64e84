"""What a module that protoc generated asks of the protobuf runtime."""

import re

from pinguard.facts.interface import DistributionFiles

OWN_DESCRIPTORS = "own descriptors"
"""Before 3.19, protoc wrote code that builds its descriptors itself."""

IMPLEMENTATION = "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"
NO_CHECK = "TEMPORARILY_DISABLE_PROTOBUF_VERSION_CHECK"

_DESCRIPTOR = rb"(?m)^\w+ = _descriptor\.(?:Enum|Field)?Descriptor\("
_VERSION_CHECK = (
    rb"(?m)^_runtime_version\.ValidateProtobufRuntimeVersion\(\s*[\w.]+,"
    rb"\s*([0-9]{1,4}),\s*([0-9]{1,4}),\s*([0-9]{1,4}),"
)


def read_generated(files: DistributionFiles, path: str) -> str | None:
    """The oldest runtime that it accepts, or `OWN_DESCRIPTORS`."""
    source = files.read(path)
    if check := re.search(_VERSION_CHECK, source):
        return b".".join(check.groups()).decode()
    return OWN_DESCRIPTORS if re.search(_DESCRIPTOR, source) else None


def names_a_switch(files: DistributionFiles, path: str) -> bool:
    source = files.read(path)
    return IMPLEMENTATION.encode() in source or NO_CHECK.encode() in source


def from_data(data: object) -> str | None:
    if data not in (None, OWN_DESCRIPTORS) and not re.fullmatch(r"([0-9]+\.){2}[0-9]+", str(data)):
        raise ValueError("not a release of protobuf")
    return None if data is None else str(data)
