import json
import random
from contextlib import suppress

import pytest

from pinguard.api.snapshot import snapshot
from pinguard.cli.main import main
from pinguard.facts.table import SYMBOLS
from pinguard.model.errors import PinguardError
from pinguard.targets.root import read_root
from pinguard.targets.snapshot.file import load_snapshot, parse_snapshot
from tests.kit.images import Image, gzipped, tar_of
from tests.kit.native import shared_object
from tests.kit.needs import need_root_folder
from tests.kit.roots import LIB, SITE, Symlink, base, installed, ld_cache, python, write_root

A = shared_object("liba.so.1", defines=("a@A_1",))
FILES = base() | installed("p", "1", {"p/__init__.py": "", "p/x.so": A}) | {f"{LIB}/liba.so.1": A}


def test_the_command_writes_the_file_and_says_what_it_holds(tmp_path, capsys):
    archive = Image(FILES).save(tmp_path / "image.tar")
    assert main(["snapshot", str(archive), "-o", str(tmp_path / "base.json")]) == 0
    assert "Python 3.12.4 at /usr/local/bin/python3" in capsys.readouterr().out
    assert load_snapshot(tmp_path / "base.json").name == "image.tar"


def test_equal_roots_give_equal_files_wherever_they_lie(tmp_path):
    one = write_root(tmp_path / "a/root", FILES)
    other = write_root(tmp_path / "b/root", dict(reversed(FILES.items())))
    assert snapshot(one).content == snapshot(other).content


ARCHIVES = {
    "docker save": lambda image: tar_of(image.docker_files()),
    "docker save | gzip": lambda image: gzipped(tar_of(image.docker_files())),
    "with gzipped layers": lambda image: tar_of(
        image.docker_files() | {"0/layer.tar": gzipped(image.tars[0])}
    ),
    "with a linked layer": lambda image: tar_of(
        image.docker_files() | {"0/layer.tar": Symlink("../real.tar"), "real.tar": image.tars[0]}
    ),
    "OCI with an index": lambda image: tar_of(image.beside(Image({}, arch="arm64")).oci_files()),
}


@pytest.mark.parametrize("pack", ARCHIVES.values(), ids=ARCHIVES)
def test_an_archive_holds_the_same_files_as_its_root(tmp_path, pack):
    (tmp_path / "image.tar").write_bytes(pack(Image(FILES)))
    sources = (tmp_path / "image.tar", write_root(tmp_path / "root", FILES))
    of_archive, of_root = (json.loads(snapshot(source).content)["files"] for source in sources)
    assert of_archive == of_root


def two_images(image):
    files = image.docker_files()
    return tar_of(files | {"manifest.json": json.dumps(2 * json.loads(files["manifest.json"]))})


BAD_ARCHIVES = {
    "not a tar archive": lambda image: b"FROM scratch\n",
    "neither index.json nor": lambda image: image.tars[0],
    "cut short": lambda image: tar_of(image.docker_files())[:20_000],
    "cut short or damaged": lambda image: gzipped(tar_of(image.docker_files()))[:-200],
    "was altered": lambda image: tar_of(image.docker_files()).replace(b"debian", b"ubuntu"),
    "lacks 0/layer.tar": lambda image: tar_of(
        image.docker_files() | {"0/layer.tar": Symlink("/etc/passwd")}
    ),
    "several images": two_images,
}


@pytest.mark.parametrize(("cause", "pack"), BAD_ARCHIVES.items(), ids=BAD_ARCHIVES)
def test_a_bad_archive_is_explained_and_the_old_snapshot_stays(tmp_path, cause, pack):
    write_root(tmp_path, {"image.tar": pack(Image(FILES)), "base.json": "as it was"})
    with pytest.raises(PinguardError, match=cause):
        snapshot(tmp_path / "image.tar", tmp_path / "base.json")
    assert (tmp_path / "base.json").read_text() == "as it was"


@pytest.mark.parametrize("source", ["./rootfs", "image.tar", "out/image.tar.gz"])
def test_a_mistyped_path_is_not_taken_for_an_image(source):
    with pytest.raises(PinguardError, match="does not exist"):
        snapshot(source)


def test_the_archive_is_never_its_own_output(tmp_path):
    archive = Image(FILES).save(tmp_path / "image.tar")
    with pytest.raises(PinguardError, match="the image itself"):
        snapshot(archive, archive)


def test_a_dash_is_not_taken_for_a_file_name(world, capsys):
    archive = Image(FILES).save(world.folder / "image.tar")
    assert main(["snapshot", str(archive), "-o", "-"]) == 2
    assert "name a file" in capsys.readouterr().err


def test_the_images_env_chooses_its_python(tmp_path):
    image = Image(FILES | python("/srv/x/y", "3.10.2"), env=["PATH=/srv/x/y/bin:/usr/local/bin"])
    snapshot(image.save(tmp_path / "image.tar"), tmp_path / "base.json")
    assert load_snapshot(tmp_path / "base.json").python.prefix == "/srv/x/y"
    assert load_snapshot(tmp_path / "base.json", python="3.12").python.prefix == "/usr/local"


@pytest.mark.parametrize(
    ("chosen", "prefix"), [("3.10", "/p/versions/3.10.2"), ("system", "/usr/local")]
)
def test_pyenvs_shims_stand_for_its_global_version(tmp_path, chosen, prefix):
    files = FILES | python("/p/versions/3.10.2", "3.10.2") | {"/p/version": f"{chosen}\n"}
    files |= {"/p/shims/python3.10": "#!/bin/sh", "/p/shims/python3": "#!/bin/sh"}
    image = Image(files, env=["PATH=/p/shims:/usr/local/bin"])
    snapshot(image.save(tmp_path / "image.tar"), tmp_path / "base.json")
    assert load_snapshot(tmp_path / "base.json").python.prefix == prefix
    with pytest.raises(PinguardError, match="is not a Python"):
        load_snapshot(tmp_path / "base.json", python="/p/shims/python3.10")


def test_only_what_a_verdict_can_use_is_kept(tmp_path):
    files = FILES | installed("pure", "1", {"pure.py": "KEY = 1"})
    files |= {"/app/__init__.py": "KEY = 1", "/root/.cache/libb.so": A, "/usr/lib/dri/libc.so": A}
    files |= {"/etc/ld.so.cache": ld_cache([("libc.so", "/usr/lib/dri/libc.so")])}
    files[f"{SITE}/pure-1.dist-info/direct_url.json"] = '{"url": "https://me:pw@example.org/"}'
    content = snapshot(Image(files).save(tmp_path / "image.tar")).content
    kept = parse_snapshot(content, "it").tree()
    assert kept.file("/usr/lib/dri/libc.so").fact(SYMBOLS).exports >= {"a@A_1"}
    assert kept.text(f"{SITE}/pure-1.dist-info/direct_url.json") == "{}"
    for path in ("/app/__init__.py", "/root/.cache/libb.so"):
        assert kept.file(path) is None
    assert not isinstance(kept.text(f"{SITE}/pure.py"), str)
    assert content.count(b'"soname":"liba.so.1"') == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace('snapshot": 1', 'snapshot": 2'), "has format 2"),
        (lambda text: text[:-50], "is damaged"),
        (lambda text: text.replace('"arch"', '"arc"'), "is damaged"),
        (lambda text: "{}", "not a pinguard snapshot"),
    ],
)
def test_a_file_that_is_no_usable_snapshot_is_refused(tmp_path, change, cause):
    text = snapshot(write_root(tmp_path / "root", FILES)).content.decode()
    (tmp_path / "base.json").write_text(change(text))
    with pytest.raises(PinguardError, match=cause):
        load_snapshot(tmp_path / "base.json")


def test_no_damage_to_a_snapshot_ends_in_a_traceback(tmp_path):
    content, chance, refused = snapshot(write_root(tmp_path, FILES)).content, random.Random(7), 0
    for _ in range(400):
        damaged = bytearray(content)
        damaged[chance.randrange(len(damaged))] = chance.choice(b'a1/"[{')
        refused += 1
        with suppress(PinguardError):
            target = parse_snapshot(bytes(damaged), "it").target()
            target.files.symbols(f"{LIB}/liba.so.1")
            target.files.installed(target.python)
            refused -= 1
    assert 0 < refused < 400


@pytest.mark.system
def test_the_snapshot_of_a_real_root_answers_as_the_root_does(tmp_path):
    folder = need_root_folder("cuda")
    assert len(snapshot(folder, tmp_path / "cuda.json").content) < 1 << 20
    root, kept = read_root(folder), load_snapshot(tmp_path / "cuda.json")
    for fact in ("libc", "python", "distro", "cuda", "cudnn", "ld_cache", "default_folders"):
        assert getattr(kept, fact) == getattr(root, fact)
    for path in [*root.ld_cache.values(), root.python.executable]:
        assert kept.files.library(path) == root.files.library(path)
        assert kept.files.symbols(path) == root.files.symbols(path)
