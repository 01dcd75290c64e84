import random
from itertools import product

import pytest
from packaging.markers import Marker

from pinguard.project.conditions import ALWAYS, NEVER, condition

COMPARISONS = (
    "python_version < '3.11'",
    "python_full_version == '3.12.*'",
    "'3.10' <= python_version",
    "python_version ~= '3.11'",
    "python_full_version ~= '3.11.0'",
    "platform_machine != 'aarch64'",
    "platform_machine in 'x86_64 or (AMD64)'",
    "sys_platform == 'win32'",
    "'linux' in sys_platform",
    "extra == 'Gpu_X'",
    "extra != 'gpu-x'",
)
TARGETS = [
    {
        "python_version": python,
        "python_full_version": f"{python}.2",
        "platform_machine": arch,
        "sys_platform": "linux",
        "extra": "gpu-x",
    }
    for python, arch in product(("3.9", "3.11", "3.12"), ("x86_64", "aarch64"))
]


def formula(chance, depth):
    if not depth:
        return chance.choice(COMPARISONS)
    left, right = (formula(chance, chance.randrange(depth)) for _ in range(2))
    return chance.choice(["{} and {}", "{} or {}", "({} or {})"]).format(left, right)


def holds(when, target):
    return bool(when) and (when.marker is None or when.marker.evaluate(target))


@pytest.mark.parametrize("seed", range(40))
def test_a_condition_and_its_opposite_agree_with_packaging(seed):
    text = formula(random.Random(seed), 4)
    when = condition(text, ["gpu-x"])
    for target in TARGETS:
        assert holds(when, target) == Marker(text).evaluate(target), text
        assert holds(~when, target) != holds(when, target), text


def test_the_extras_and_groups_of_a_lock_are_decided():
    marker = "'gpu' in extras and 'dev' not in dependency_groups"
    assert condition(marker, ["gpu"]) == ALWAYS
    assert condition(marker, ["gpu"], ["dev"]) == condition(marker) == NEVER
