"""Skip with a reason where a test's needs are not met. `.ci/run` turns any skip into a failure."""

import os
import shutil

import pytest


def need_program(name):
    path = shutil.which(name)
    if path is None:
        pytest.skip(f"needs {name}, which .ci/run installs")
    return path


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def need_root_folder(name):
    """One of the roots that scripts/build-roots makes."""
    path = os.path.join(os.environ.get("PINGUARD_TEST_ROOTS", ""), name)
    if "PINGUARD_TEST_ROOTS" not in os.environ or not os.path.isdir(path):
        pytest.skip(f"needs the {name} root of scripts/build-roots, under $PINGUARD_TEST_ROOTS")
    return path
