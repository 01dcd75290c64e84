import lzma
import random
import tarfile

import pytest

from pinguard.api.snapshot import snapshot
from pinguard.model.errors import LimitError, PinguardError
from pinguard.targets.oci import archive
from pinguard.targets.tree import memory
from tests.kit.images import Image, tar_of
from tests.kit.roots import base


def header(kind, size):
    member = tarfile.TarInfo("a")
    member.type, member.size = kind, size
    return member.tobuf(tarfile.GNU_FORMAT)


def long_name(size):
    return header(tarfile.GNUTYPE_LONGNAME, size) + b"a" * size


BAD_TARS = {
    "headers of over 1 MB": long_name(256 << 10) * 5,
    "header is damaged": long_name(512) * 1000,
    # Newer releases of tarfile take this for the end of the archive.
    "negative size|valid header|not an image": header(tarfile.REGTYPE, -1),
}


@pytest.mark.parametrize("cause", BAD_TARS)
@pytest.mark.parametrize("in_a_layer", [True, False])
def test_headers_that_never_end_or_make_no_sense_are_refused(tmp_path, cause, in_a_layer):
    content = header(tarfile.REGTYPE, 0) + BAD_TARS[cause] + bytes(1024)
    path = tmp_path / "image.tar"
    path.write_bytes(tar_of(Image(content).oci_files()) if in_a_layer else content)
    with pytest.raises(PinguardError, match=cause):
        snapshot(path)


def test_an_archive_of_very_many_files_is_taken_for_an_export(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_LISTING", 2000)
    (tmp_path / "export.tar").write_bytes(tar_of(base()))
    with pytest.raises(LimitError) as caught:
        snapshot(tmp_path / "export.tar")
    assert "docker export" in caught.value.hint


def test_an_image_with_too_many_files_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "MAX_ENTRIES", 100)
    image = Image(base(), {f"/data/{number}": "" for number in range(100)})
    with pytest.raises(LimitError, match="more than 100 files"):
        snapshot(image.save(tmp_path / "image.tar"))


def test_a_damaged_xz_archive_is_explained(tmp_path):
    filler = {"filler": random.Random(1).randbytes(200_000)}
    content = bytearray(lzma.compress(tar_of(filler | Image(base()).oci_files()), preset=0))
    content[-2000:-1000] = bytes(1000)
    (tmp_path / "image.tar.xz").write_bytes(content)
    with pytest.raises(PinguardError, match="cut short or damaged"):
        snapshot(tmp_path / "image.tar.xz")
