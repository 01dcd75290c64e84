"""What later CUDA releases added under the soname of a described library."""

from functools import cache

from packaging.version import Version

from pinguard.data import table
from pinguard.model.elf import Unread
from pinguard.model.sonames import stem
from pinguard.model.target import NewerSymbols


@cache
def newer_symbols(soname: str, cuda: Version) -> NewerSymbols | Unread:
    """Where the library's own patch release is not known, it is taken to be the last."""
    facts = table("cuda-symbols")
    toolkits = map(Version, facts["toolkits"].split())
    patches = [t for t in toolkits if t.release[:2] == cuda.release[:2]]
    if not patches:
        return Unread(f"the table of symbols does not cover CUDA {cuda}")
    held = stem(soname) in table("cuda-libraries")["held"].split()
    own = cuda if held and len(cuda.release) > 2 and cuda in patches else max(patches)
    since: dict[str, str] = {}
    for text, names in facts["added"].get(soname, {}).items():
        if Version(text) > own:
            since |= dict.fromkeys(names.split(), f"CUDA {text.removesuffix('.0')}")
    return NewerSymbols(since)
