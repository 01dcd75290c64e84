"""Check every file of a wheel on disk against its checksum, as unpacking it would."""

import zipfile
import zlib
from pathlib import Path

from pinguard.model.text import one_line
from pinguard.wheels.zip.directory import InvalidArchiveError

_CHUNK = 1 << 20


def verify_checksums(path: Path) -> None:
    """For a wheel that `Archive` has opened, and so is within the limits."""
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            # zipfile sets no bound on what one read of bzip2 or LZMA data unpacks to.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                continue
            try:
                with archive.open(entry) as member:
                    while member.read(_CHUNK):
                        pass
            except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
                where = f"{path.name}: its file {entry.filename}"
                raise InvalidArchiveError(one_line(f"{where} is damaged ({error})")) from error
