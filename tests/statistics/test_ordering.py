import random
from collections import Counter

from asyncbench.core.items import Item
from asyncbench.core.ordering import spread_order


def items(count, subset="all", cluster=lambda row: None):
    return [Item(key=f"{subset}/{row}", subset=subset, cluster=cluster(row)) for row in range(count)]


def test_order_depends_on_the_seed_and_not_on_the_input_order():
    given = items(60, "a", lambda row: str(row % 7)) + items(25, "b")
    order = spread_order(given, 1)
    assert order == spread_order(random.Random(0).sample(given, len(given)), 1)
    assert order != spread_order(given, 2)
    assert sorted(item.key for item in order) == sorted(item.key for item in given)


def test_subsets_take_turns_until_they_run_out():
    order = spread_order(items(500, "large") + items(20, "small") + items(50, "middle"), 0)
    assert Counter(item.subset for item in order[:30]) == {"large": 10, "small": 10, "middle": 10}
    assert Counter(item.subset for item in order[:100]) == {"large": 40, "small": 20, "middle": 40}


def test_no_cluster_comes_twice_before_its_equals_have_come_once():
    order = spread_order(items(200, cluster=lambda row: str(row // 10)), 0)
    assert set(Counter(item.cluster for item in order[:60]).values()) == {3}


def test_a_prefix_holds_a_large_cluster_in_its_true_proportion():
    given = items(200, cluster=lambda row: "large" if row < 100 else str(row // 2))
    large = sum(item.cluster == "large" for seed in range(50) for item in spread_order(given, seed)[:40])
    assert 0.46 < large / (50 * 40) < 0.54


def test_added_rows_leave_the_others_in_their_order():
    before = spread_order(items(50), 0)
    assert [item for item in spread_order(items(80), 0) if item in before] == before


def test_the_order_is_the_same_in_every_release():
    assert [item.key for item in spread_order(items(6), 0)] == [
        "all/5",
        "all/0",
        "all/4",
        "all/1",
        "all/2",
        "all/3",
    ]
