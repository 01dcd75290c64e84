"""What a library shows of the NumPy that it was compiled against."""

from enum import Enum


class NumpyAbi(str, Enum):
    NONE = "none"
    """It does not use NumPy's C API."""
    ONE = "1"
    """NumPy 2 is refused when the library takes the C API, as a module does on import."""
    ONE_ON_USE = "1 on use"
    """An older pybind11 checks nothing, and misreads the arrays of NumPy 2."""
    TWO = "2"
    """It runs under both majors."""


def is_python_glue(path: str) -> bool:
    """A library such as libtorch_python.so, which may use NumPy on behalf of the modules."""
    return "_python.so" in path
