"""Which of two images is better, asked in both orders."""

from collections import Counter
from pathlib import Path

import pytest

from tests.asking.common import HOSTED, LIVE_AND_BATCH, at, level
from tests.harness import PRICED, read_table, write_photos, write_table
from tests.server import Said

PAIR = ("--pair", "left", "right", "--attribute", "brightness")


def brighter(asked):
    first, second = map(level, asked.images[-2:])
    return "AB"[first < second]


def values(result):
    return {name: estimate["value"] for name, estimate in result["overall"].items()}


@pytest.fixture
def pairs(home, server):
    server.answer = brighter
    rows = read_table(write_photos(home, 20))
    return write_table(
        home / "pairs.csv",
        [
            {"left": a["image"], "right": b["image"], "winner": "AB"[float(a["score"]) < float(b["score"])]}
            for a, b in zip(rows[::2], rows[1::2], strict=True)
        ],
    )


@pytest.mark.parametrize("how", LIVE_AND_BATCH)
@pytest.mark.parametrize(("provider", "model"), HOSTED)
def test_each_pair_is_asked_in_both_orders(cli, server, pairs, provider, model, how):
    found = values(cli("run", pairs, *at(server, provider, model), *PAIR, *how, "--json").json)
    assert (found["accuracy"], found["consistency"], found["first_share"]) == (1, 1, 0.5)
    orders = {tuple(asked.images) for asked in server.bought}
    assert (len(orders), {order[::-1] for order in orders}) == (20, orders)


def test_a_model_that_always_says_a_is_worthless(cli, server, pairs):
    server.answer = lambda _: "A"
    result = cli("run", pairs, *at(server), *PAIR, "--json").json
    found = values(result)
    assert (found[result["metric"]], found["consistency"], found["first_share"]) == (0, 0, 1)


def test_the_pairs_that_people_tied_count_for_consistency_alone(cli, server, pairs):
    write_table(pairs, [row | {"winner": "Tie"} if n < 3 else row for n, row in enumerate(read_table(pairs))])
    overall = cli("run", pairs, *at(server), *PAIR, "--json").json["overall"]
    assert (overall["accuracy"]["n"], overall["consistency"]["n"], overall["accuracy"]["value"]) == (7, 10, 1)


def test_a_winner_that_names_neither_image_is_refused(cli, server, pairs):
    write_table(pairs, [row | {"winner": "1"} for row in read_table(pairs)])
    refused = cli("run", pairs, *at(server), *PAIR)
    assert (refused.code, server.asked, "A, B or tie" in refused.err) == (2, [], True)


def test_pairs_are_read_from_words_and_from_tokens_and_never_guessed(cli, server, pairs):
    def run(answer, *more):
        server.answer = answer
        return cli("run", pairs, *at(server), *PAIR, *more, "--out", f"run{len(server.asked)}", "--json").json

    assert values(run(lambda asked: {"A": "Image 1", "B": "The second one."}[brighter(asked)]))["accuracy"] == 1
    by_tokens = run(lambda asked: Said("?", logprobs={"A": 0.2, "B": 0.2, brighter(asked): 0.7}), "--rating", "tokens")
    assert values(by_tokens)["accuracy"] == 1
    assert run(lambda _: "Both have their merits.")["counts"]["unparsed"] == 10


def test_pairs_that_share_an_image_have_wider_intervals(cli, server, home):
    images = [row["image"] for row in read_table(write_photos(home, 80, size=(16, 16)))]
    bytes_of = {Path(name).read_bytes(): number for number, name in enumerate(images)}
    # The model always picks the lower number, and that is right only where the number is even.
    server.answer = lambda asked: "AB"[bytes_of[asked.images[0]] > bytes_of[asked.images[1]]]
    widths = []
    for lefts in (range(40), [number % 8 for number in range(40)]):
        rows = [{"left": images[a], "right": images[40 + n], "winner": "AB"[a % 2]} for n, a in enumerate(lefts)]
        table = write_table(home / f"{len(widths)}.csv", rows)
        accuracy = cli("run", table, *at(server), *PAIR, "--json").json["overall"]["accuracy"]
        assert accuracy["value"] == 0.5
        widths.append(accuracy["high"] - accuracy["low"])
    assert widths[1] > 1.5 * widths[0]


def test_pairs_are_drawn_from_scores_by_the_seed(cli, server, pairs):
    def drawn(count, *more):
        before = len(server.bought)
        command = ("photos.csv", *at(server), "--attribute", "brightness", "--draw-pairs", count, *more, "--json")
        assert values(cli("run", *command).json)["accuracy"] == 1
        return Counter(frozenset(asked.images) for asked in server.bought[before:])

    first = drawn(10)
    assert list(first.values()) == [2] * 10
    assert drawn(10, "--out", "again") == first != drawn(10, "--out", "other", "--seed", 1)
    assert len(drawn(15)) == 5  # A larger draw holds the smaller, which is not bought again.


def test_a_pair_run_is_planned_resumed_with_shots_and_exported(cli, server, pairs):
    command = (pairs, *at(server), *PAIR, *PRICED, "--shots", 2, "--max-tokens", 16, "--out", "run", "--json")
    assert cli("plan", *command).json["requests"] == 16
    assert cli("run", *command, "--budget", 0.001).json["complete"] is False
    assert (cli("resume", "run", "--budget", 1).code, len(server.bought)) == (0, 16)
    assert {len(asked.images) for asked in server.bought} == {6}
    cli("export", "run", "--to", "out.csv")
    assert [row["prediction"] == row["winner"] for row in read_table("out.csv")] == [True] * 8


def test_a_stated_tie_is_scored_and_half_right(cli, server, pairs):
    server.answer = lambda _: "Nothing separates them. [[A=B]]"
    result = cli("run", pairs, *at(server), *PAIR, "--out", "run", "--json").json
    found = values(result)
    assert (found["accuracy"], found["accuracy_both_orders"], found["consistency"]) == (0.5, 0, 1)
    items = cli("show", "run", "--json").json["items"]
    assert {(item["prediction"], item["status"]) for item in items} == {("tie", "scored")}


def test_a_source_image_stays_in_place_while_the_pair_is_swapped(cli, server, pairs, home):
    rows = [row | {"source": f"images/{19 - n:04}.jpg" * n} for n, row in enumerate(read_table(pairs)[:2])]
    given = ("--image-column", "source", "--provider", "openai", "--base-url", server.url(), "--json")
    assert cli("run", write_table(home / "edits.csv", rows), *PAIR, *given).json["counts"]["scored"] == 2
    left, right, source = (Path(rows[1][column]).read_bytes() for column in ("left", "right", "source"))
    shown = {tuple(asked.images) for asked in server.bought if len(asked.images) != 2}
    assert shown == {(source, left, right), (source, right, left)}
