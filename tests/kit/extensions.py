"""Extensions that hold given strings, built with gcc."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

IMPORT_ARRAY = ("_ARRAY_API", "module compiled against ABI version 0x%x")


@cache
def with_strings(name, *strings, padding=1):
    lines = [f'const char *s{n} = "{text}";' for n, text in enumerate(strings)]
    source = f"const char pad[{padding}] = {{1}}; void PyInit_{name}(void) {{}}{''.join(lines)}"
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out")
        command = ["gcc", "-shared", "-fPIC", "-nostdlib", "-xc", "-", "-o", output]
        subprocess.run(command, input=source, text=True, check=True)
        return output.read_bytes()
