import pytest

from tests.kit.dockerfiles import CUDA, after, build, unchecked_level

FILES = {
    "os.txt": "libgl1\n# media\nffmpeg\n",
    "lib/libfoo.so.1": "",
    "app/main.py": "print(1)\n",
    "app/fetch.py": "import subprocess\n",
    "start.sh": "export LD_LIBRARY_PATH=/x/nvidia/cudnn/lib\nexec python3 main.py\n",
}


@pytest.mark.parametrize(
    ("lines", "installer"),
    [
        (
            "RUN apt-get -o A::B=1 update && "
            "apt-get -qqy install -t stable libgl1=1.7 ffmpeg:amd64",
            "apt",
        ),
        (
            'ARG OS="libgl1 ffmpeg"\nRUN DEBIAN_FRONTEND=noninteractive sudo apt install -y $OS',
            "apt",
        ),
        ("COPY os.txt /\nRUN grep -v '^#' os.txt | xargs -r apt-get install -y", "apt"),
        ("COPY os.txt /\nRUN sed -i '/#/d' os.txt && xargs -a os.txt apt-get install", "apt"),
        ("RUN microdnf install --enablerepo crb -y libgl1-1.7.0-1.el9.x86_64 ffmpeg", "dnf"),
        ("RUN apk add --no-cache --virtual .deps libgl1~1 ffmpeg", "apk"),
    ],
)
def test_os_packages_are_listed_by_name(lines, installer):
    found = after(lines, files=FILES)
    listed = [(package.name, package.installer) for package in found.os_packages]
    assert (listed, found.gaps) == ([("libgl1", installer), ("ffmpeg", installer)], ())


def test_os_packages_keep_their_line_their_recommends_and_their_removal():
    found = after(
        "RUN apt-get install --no-install-recommends \\\n cuda-cudart-12-4",
        "RUN dnf install cuda-cudart-12-4 && apt-get purge -y gcc",
    )
    assert [(p.name, p.source.line, p.recommends, p.removed) for p in found.os_packages] == [
        ("cuda-cudart-12-4", 3, False, False),
        ("cuda-cudart-12-4", 4, True, False),
        ("gcc", 4, True, True),
    ]


HARMLESS = [
    "RUN mkdir -p /a && rm -rf /var/lib/apt/lists/* && echo hi > /a/b && chmod +x /a/b",
    "RUN useradd -m app && git clone https://example.org/cuda-samples.git && ldconfig",
    "RUN ln -sf /usr/bin/python3 /usr/bin/python && python --version && some-tool --version",
    "RUN ln -s /usr/local/cuda/lib64/stubs/libcuda.so /usr/lib/libcuda.so.1",
    "RUN ln -s /usr/local/cuda-12.9 /usr/local/cuda",
    "RUN curl -LsSf https://astral.sh/uv/install.sh | sh && mv ~/.local/bin/uv /usr/local/bin/",
    "RUN curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y && . $HOME/.cargo/env",
    "RUN curl -sSL https://install.python-poetry.org | python3 -",
    'RUN sh -c "$(curl https://example.org/ohmyzsh/install.sh)"',
    "COPY --from=ghcr.io/astral-sh/uv:latest /uv /uvx /bin/",
    "RUN wget https://example.org/cuda-keyring_1.1-1_all.deb && dpkg -i cuda-keyring_1.1-1_all.deb",
    "COPY . /app\nRUN python3 /app/app/main.py && python3 -c 'import torch'",
    "COPY app /usr/local",
    "RUN pipx install poetry==2.0 && cp /etc/hostname .",
    "COPY app /app\nRUN python3 /app/main.py && test -f /app/made.bin && ls /app/*.bin",
    "ENV LD_LIBRARY_PATH=/usr/local/cuda/lib64\nRUN curl https://example.org/cuda-x.tgz | tar xz",
    "RUN tar xzf data.tgz -C /data && cd /data && make",
    "RUN --mount=source=pinguard.pyz,target=/pinguard.pyz python3 /pinguard.pyz check",
]
LISTED = [
    "RUN pip install git+https://example.org/a.git",
    "RUN git clone https://example.org/a && pip install ./a",
    "RUN uv tool install a",
    "RUN pipenv install --deploy",
    'CMD ["sh", "-c", "pip install a && serve"]',
]
SYSTEM = [
    "RUN cd /src/x264 && ./configure && make -j$(nproc) install",
    "RUN cmake --build build --target install",
    "RUN wget https://example.org/libssl1.1.deb && dpkg -i libssl1.1.deb",
    "RUN apt-get build-dep -y opencv",
    "RUN curl -L https://example.org/vips.tgz | tar -xz -C /usr/local",
    "COPY lib/ /usr/local/lib/",
    "COPY . /app\nENV LD_LIBRARY_PATH=/app/lib",
    "COPY --from=example.org/media /usr/local/lib /usr/local/lib",
    "COPY app /app\nRUN python3 /app/fetch.py",
    "RUN python3 -m playwright install --with-deps",
    "RUN [ -f /etc/debian_version ] && apt-get install libgl1 || true",
    "RUN some-tool",
]
GPU = [
    "RUN ./install.sh",
    "RUN echo $(python3 -c 'print(where)')/lib > /etc/ld.so.conf.d/a.conf",
    "ENV LD_LIBRARY_PATH=/opt/lib-${FROM_BASE%.*}",
    "RUN curl https://example.org/setup | bash",
    "RUN wget https://example.org/cuda_13.0_linux.run && sh cuda_13.0_linux.run --toolkit",
    "RUN git clone https://example.org/nccl && cd nccl && make install",
    "RUN apt-get install ./libcudnn9.deb",
    "RUN apt-get install $FROM_BASE",
    "RUN amdgpu-install --usecase=rocm",
    "RUN tar xf cudnn.tar.xz && cp cudnn/lib/* /usr/local/cuda/lib64",
    "RUN tar xf TensorRT.tgz\nENV LD_LIBRARY_PATH=/TensorRT-10/lib",
    f"COPY --from={CUDA} /usr/local/cuda /usr/local/cuda",
    f"COPY --from={CUDA} /usr/lib/x86_64-linux-gnu /usr/lib/x86_64-linux-gnu",
    "RUN if [ -d /opt/x ]; then pip install nvidia-cudnn-cu12; fi",
    'COPY start.sh /\nENTRYPOINT ["/start.sh"]',
    "RUN echo 'export LD_LIBRARY_PATH=/opt/cudnn' >> ~/.bashrc",
]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (lines, expected)
        for expected, cases in {
            None: HARMLESS,
            "listed": LISTED,
            "system": SYSTEM,
            "gpu": GPU,
        }.items()
        for lines in cases
    ],
)
def test_an_unchecked_step_claims_only_the_libraries_that_it_could_bring(lines, expected):
    found = after(lines, files=FILES)
    assert unchecked_level(found) == expected
    assert all(each.source.line for each in found.gaps)


def test_a_linked_library_is_unchecked_for_that_name_alone():
    [each] = after("RUN cd /usr/local/cuda/lib64 && ln -s libnvrtc.so.12 libnvrtc.so").gaps
    assert (each.library, each.gpu_libraries) == ("libnvrtc.so", True)


def test_a_script_in_the_builder_is_listed_but_brings_no_library_to_the_final_stage():
    found = build("FROM x\nRUN python3 -m venv /v && ./fill.sh\nFROM y\nCOPY --from=0 /v /v\n")
    assert (unchecked_level(found), found.gaps[0].source.line) == ("listed", 2)


def test_folders_added_to_the_loaders_configuration_are_listed():
    found = after(
        "RUN echo /opt/a | tee /etc/ld.so.conf.d/a.conf && echo /opt/b >> /etc/ld.so.conf",
        "RUN ldconfig /opt/c",
    )
    assert set(found.library_folders) == {"/opt/a", "/opt/b", "/opt/c"}


def test_no_unchecked_step_repeats_a_password():
    found = after(
        "ARG TOKEN",
        "RUN vault-tool fetch --token $TOKEN && make install KEY=$TOKEN",
        "RUN git clone https://$TOKEN@example.org/a.git && pip install ./a",
        "RUN curl https://example.org/x.sh?key=$TOKEN | sh",
        build_args={"TOKEN": "hunter2"},
    )
    assert len(found.gaps) == 4
    assert "hunter2" not in repr(found)
