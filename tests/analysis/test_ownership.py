"""The quick proof for tiled stores must agree with listing every work-item's elements."""

import random
from itertools import product

import pytest

import kernlint


@pytest.mark.parametrize("seed", range(40))
def test_a_race_is_found_just_where_two_work_items_share_an_element(seed):
    rng = random.Random(seed)
    lane, step, group = rng.choice([(1, 8, 64), (8, 1, 64), (1, 32, 8), (2, 16, 1)])
    lane, step, group = (each + rng.choice([0, 0, 0, 0, 1, -1]) for each in (lane, step, group))
    stores = "".join(f"out[at + {step * number}] = get_global_id(0);" for number in range(8))
    text = f"""kernel void k(global int *out) {{
        const int at = get_group_id(0) * {group} + get_local_id(0) * {lane}; {stores} }}"""
    owners = {}
    for whose, me, number in product(range(4), range(8), range(8)):
        owners.setdefault(whose * group + me * lane + number * step, set()).add((whose, me))
    result = kernlint.lint_text(text, gpus=["h200"], local_size=(8, 1, 1), global_size=(32, 1, 1))
    has_race = any(each.rule == "global-race" for each in result.diagnostics)
    assert has_race == any(len(each) > 1 for each in owners.values())
