import pytest

from pinguard.targets.extend import extend
from tests.kit.described import image, state
from tests.kit.dockerfiles import after

SLIM, ALPINE = "python:3.11-slim-trixie", "python:3.11-alpine"
CUDNN = "nvidia/cuda:12.4.1-cudnn-devel-ubuntu22.04"
GOMP, GCC = "apt-get install libgomp1", "apt-get install gcc"
FOLDER = "/usr/lib/x86_64-linux-gnu"
MARKED = f"saved=$(apt-mark showmanual) && {GCC} && apt-mark auto '.*' && apt-mark manual $saved"


def state_after(base, script, soname):
    return state(extend(image(base), after(f"RUN {script}", base=base)), soname)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (f"{MARKED} && apt-get purge -y --auto-remove", "absent"),
        (f"{GOMP} && {MARKED} && apt-get purge -y --auto-remove", "there"),
        (f"{MARKED} && apt-mark manual libgomp1 && apt-get autoremove", "there"),
        (f"{MARKED} && ldd x | xargs apt-mark manual && apt-get autoremove", "unsure"),
        (MARKED, "there"),
        (f"{GCC} && apt-get purge gcc", "there"),
        (f"{GCC} && apt-get purge gcc && apt-get autoremove", "absent"),
        (f"{GCC} g++ && apt-get purge --autoremove g++", "there"),
        (f"{GCC} libgomp1 && apt-get purge --auto-remove gcc", "there"),
        ("apt-get install build-essential && apt-get purge --auto-remove gcc", "absent"),
        (f"{GCC} && apt-get purge --auto-remove $FROM_BASE", "unsure"),
        (f"{GCC} && apt-get remove libgomp1", "absent"),
        (f"{GOMP} && apt-get purge 'libgomp*'", "absent"),
        (f"{GOMP} && apt-get purge '^libgomp.*'", "absent"),
        (f"{GOMP} && apt-get purge '*-dev' libgomp1:i386", "there"),
        (f"{GOMP} && dpkg -r --force-depends libgomp1", "absent"),
        (f"{GOMP} && apt-get install curl libgomp1-", "absent"),
        (f"{GOMP} && apt-get remove libgomp1 && {GCC}", "there"),
        (f"{GOMP} && if [ -e /x ]; then apt-get remove libgomp1; fi", "unsure"),
        (f"{GOMP} && rm {FOLDER}/libgomp.so*", "absent"),
        (f"{GOMP} && find /usr -name 'libgomp.so*' -delete", "absent"),
        (f"{GOMP} && rm -rf /usr/lib/*.so* {FOLDER}/*.a /var/lib/apt/lists/*", "there"),
        (f"rm -f {FOLDER}/libgomp* && {GOMP}", "there"),
        (f"{GOMP} && cd {FOLDER} && rm libgomp.so.1 && ln -s /opt/g.so libgomp.so.1", "there"),
        (f"{GOMP}:i386", "absent"),
        (f"{GOMP}:amd64", "there"),
    ],
)
def test_a_library_goes_with_its_debian_package(script, expected):
    assert state_after(SLIM, script, "libgomp.so.1") == expected


def test_an_autoremove_leaves_the_base_images_libraries():
    script = "apt-get install curl && apt-get purge --auto-remove curl"
    assert state_after(SLIM, script, "libssl.so.3") == "there"


@pytest.mark.parametrize(
    ("base", "script", "expected"),
    [
        (ALPINE, "apk add --virtual .deps libgomp && apk del .deps", "absent"),
        (ALPINE, "apk add libgomp && apk add -t .deps libgomp && apk del .deps", "there"),
        (ALPINE, "apk add -t .run libgomp && apk add -t .deps bash && apk del .deps", "there"),
        ("rockylinux:9", "dnf in libgomp", "there"),
        ("rockylinux:9", "dnf install libgomp && dnf remove 'libgomp*'", "absent"),
        ("rockylinux:9", "dnf install libgomp && rpm -e --nodeps libgomp", "absent"),
    ],
)
def test_a_library_goes_with_its_apk_or_rpm_package(base, script, expected):
    assert state_after(base, script, "libgomp.so.1") == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("apt-get purge libcudnn9-cuda-12", "unsure"),
        ("apt-get purge 'libcudnn*'", "unsure"),
        ("apt-get purge libcudnn9-dev-cuda-12 libnccl2 'nsight*'", "there"),
        (f"rm {FOLDER}/libcudnn*", "absent"),
    ],
)
def test_a_gpu_library_of_the_base_image_can_go(script, expected):
    assert state_after(CUDNN, script, "libcudnn.so.9") == expected
