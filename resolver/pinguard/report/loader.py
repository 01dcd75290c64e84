"""What `info` tells, in any format, of how a target finds its libraries."""

from pinguard.model.sonames import gpu_vendor
from pinguard.model.target import Target

# The rest of an image's environment can hold secrets.
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD", "GLIBC_TUNABLES")


def gpu_libraries(target: Target) -> dict[str, str]:
    """Soname to path, for the CUDA and ROCm libraries in the loader's cache."""
    return {name: path for name, path in sorted(target.ld_cache.items()) if gpu_vendor(name)}


def loader_variables(target: Target) -> dict[str, str]:
    return {name: target.env[name] for name in _LOADER_VARIABLES if name in target.env}
