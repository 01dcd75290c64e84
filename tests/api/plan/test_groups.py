import random
from itertools import combinations, product

import pytest

from pinguard.api.plan.groups import fewest_groups


@pytest.mark.parametrize("seed", range(40))
def test_no_division_has_fewer_groups(seed):
    chance, machines = random.Random(seed), range(6)
    clashes = {pair for pair in combinations(machines, 2) if chance.random() < 0.45}

    def is_served(group):
        return clashes.isdisjoint(combinations(group, 2))

    def is_enough(count):
        divisions = product(range(count), repeat=len(machines))
        return any(all(each[a] != each[b] for a, b in clashes) for each in divisions)

    groups = fewest_groups(machines, is_served)
    assert sorted(machine for group in groups for machine in group) == list(machines)
    assert all(map(is_served, groups))
    assert not is_enough(len(groups) - 1)
