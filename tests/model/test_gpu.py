import pytest

from pinguard.model.gpu import Code, Gpu, Hardware, in_order


@pytest.mark.parametrize(
    ("target", "runs_on", "not_on"),
    [
        ("sm_80", "sm_80 sm_86 sm_89", "sm_75 sm_90 gfx942"),
        ("sm_86", "sm_86 sm_89", "sm_80"),
        ("sm_100", "sm_100 sm_103 sm_107", "sm_90 sm_101 sm_110 sm_120"),
        ("sm_101", "sm_101 sm_110", "sm_103"),
        ("sm_120", "sm_120 sm_121", "sm_100"),
        ("compute_80", "sm_80 sm_90 sm_121", "sm_75 gfx942"),
        ("sm_90a", "sm_90", "sm_100"),
        ("sm_120a", "sm_120", "sm_121"),
        ("compute_90a", "sm_90", "sm_100 sm_120"),
        ("sm_100f", "sm_100 sm_103 sm_107", "sm_110 sm_120"),
        ("compute_103f", "sm_103 sm_107", "sm_100 sm_120"),
        ("gfx90a", "gfx90a", "gfx908 gfx942 sm_90"),
        ("gfx1100", "gfx1100", "gfx1101"),
        ("gfx11-generic", "gfx1100 gfx1151", "gfx1030 gfx1200"),
        ("gfx9-4-generic:xnack+", "gfx942 gfx950", "gfx90a"),
        ("amdgcnspirv", "gfx908 gfx1250", "sm_90"),
    ],
)
def test_code_runs_where_the_vendors_say(target, runs_on, not_on):
    gpus = f"{runs_on} {not_on}".split()
    assert [gpu for gpu in gpus if Code(target).runs_on(Gpu(gpu))] == runs_on.split()


@pytest.mark.parametrize(
    ("target", "modes", "runs"),
    [
        ("gfx90a:xnack-", {"xnack-", "sramecc+"}, True),
        ("gfx90a:xnack+", {"xnack-"}, False),
        ("gfx90a:sramecc-:xnack-", {"xnack-", "sramecc+"}, False),
        ("gfx90a", {"xnack+"}, True),
        ("gfx90a:xnack+", set(), True),
    ],
)
def test_a_mode_rules_code_out_only_if_the_gpu_is_known_to_have_the_other(target, modes, runs):
    assert Code(target).runs_on(Gpu("gfx90a", features=frozenset(modes))) == runs


def test_fp8_starts_with_ada_and_mi300():
    gpus = ["sm_80", "sm_86", "sm_89", "sm_120", "gfx90a", "gfx942", "gfx950", "gfx1100"]
    assert [Gpu(gpu).fp8 for gpu in gpus] == [None, None, "OCP", "OCP", None, "FNUZ", "OCP", None]


def test_a_driver_between_two_branches_runs_the_older_toolkit_in_full():
    drivers = ["418.67", "565.57.01", "570.133.20"]
    assert [str(Hardware(driver).driver_cuda) for driver in drivers] == ["None", "12.6", "12.8"]


def test_targets_sort_by_age_and_not_by_spelling():
    ordered = ("sm_75", "sm_90", "sm_90a", "sm_100", "gfx90a", "gfx1100", "compute_90")
    assert in_order(reversed(ordered)) == ordered
