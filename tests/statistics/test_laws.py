"""A verdict must not depend on what is irrelevant. Each law changes the input, and every command must pass it."""

import asyncio
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

import asyncbench
from tests.harness import read_table, write_table

pytestmark = pytest.mark.filterwarnings("error")
AWKWARD_NAMES = ["A", "tie", "1", "left", "B", "2", "model_a", "right", "0", "true"]


@dataclass(frozen=True)
class Data:
    """Rows have `prompt` and `set`. Ratings add `image`, `by`, `score` and the models; votes `a`, `b` and `winner`."""

    rows: list[dict]
    models: list[str] = field(default_factory=list)
    flags: dict = field(default_factory=dict)
    original_names: dict = field(default_factory=dict)

    @property
    def sides(self):
        return ["a", "b"] if "winner" in self.rows[0] else ["by"]


class Verdict(NamedTuple):
    best: str | None
    decided: bool
    reasons: frozenset = frozenset()


def made_up(random, gap=0.6, prompts=40):
    """Three generators, each `gap` better than the next, and three models, each noisier than the last."""
    rows = []
    for prompt, ease in enumerate(random.normal(size=prompts)):
        for place, name in enumerate(("first", "second", "third")):
            truth = ease - gap * place + random.normal(0, 0.5)
            noises = {"keen": 0.2, "fair": 0.2 + 2 * gap, "poor": 0.2 + 5 * gap}
            row = {"image": f"{name}-{prompt}.png", "by": name, "prompt": prompt, "set": prompt % 2, "score": truth}
            rows.append(row | {model: random.normal(truth, noise) for model, noise in noises.items()})
    return Data(rows, ["keen", "fair", "poor"])


def made_up_votes(random, gap=0.9):
    names, rows = ["first", "second", "third", "fourth"], []
    for vote in range(400):
        a, b = random.permutation(4)[:2]
        winner = "A" if random.logistic() < gap * (b - a) else "B"
        rows.append({"a": names[a], "b": names[b], "prompt": vote % 20, "set": vote % 2, "winner": winner})
    return Data(rows)


def avt(folder):
    """People's appeal is the truth, and their other ratings stand in for models."""
    models = ["quality", "realism", "matching"]
    rows = [
        {"image": row["image"], "by": row["generator"], "prompt": (prompt := int(row["prompt_id"][1:]))}
        | {"set": prompt % 2, "score": float(row["appeal"])}
        | {model: float(row[model]) if row[model] else None for model in models}
        for row in read_table(folder / "avt/means.csv")
    ]
    return Data(rows, models)


def agiqa(folder):
    models = ["internlm_xcomposer_vl", "idefics", "visualglm"]
    rows = [
        {"image": row["image"], "by": row["generator"], "prompt": prompt, "set": prompt % 2}
        | {name: float(row[name]) for name in ("score", *models)}
        for row in read_table(folder / "agiqa/judges.csv")
        if (prompt := int(row["prompt_id"])) < 60
    ]
    return Data(rows, models)


def tone_mapping(folder):
    rows = read_table(folder / "votes/tone_mapping.csv")
    return Data([row | {"prompt": row["observer"], "set": row["scene"]} for row in rows])


def _verdict(found, data):
    return Verdict(data.original_names.get(found.best, found.best), found.decided, {w.code for w in found.warnings})


def _table(data):
    """A column named `prompt` would be taken for text that was sent."""
    return [{"of" if name == "prompt" else name: cell for name, cell in row.items()} for row in data.rows]


def rank(data):
    options = {"cluster_column": "of", "subset_column": "set", "prediction_column": data.models[:1]} | data.flags
    return _verdict(asyncbench.rank(_table(data), group_column=data.sides, **options), data)


def compare(data):
    """Each model has a table of its own, which holds only the rows that it answered."""
    files = []
    for model in data.models:
        rows = [row | {"prediction": row[model]} for row in _table(data) if row[model] is not None]
        files.append(write_table(Path(f"{model}.csv"), rows))
    names = {f"{model}.csv: prediction": data.original_names.get(model, model) for model in data.models}
    found = asyncbench.compare(files, cluster_column="of", subset_column="set", **data.flags)
    return _verdict(found, replace(data, original_names=names))


def study(data):
    """Each model plays back its column. An image's one pixel says which it is."""
    folder = Path(f"study-{len(list(Path().glob('study-*')))}")
    folder.mkdir()
    rows = {row["image"]: row for row in data.rows}
    for place, name in enumerate(rows):
        Image.new("RGB", (1, 1), (place, 0, 0)).save(folder / name)
    write_table(folder / "rows.csv", _table(data))
    top = {"benchmark": "rows.csv", "out": "runs", "until_decided": True, "subset_column": "set", "scale": [-99, 99]}
    text = "".join(f"{key} = {json.dumps(value)}\n" for key, value in (top | data.flags).items())
    for place, model in enumerate(data.models):
        replies = ["Hard to say." if row[model] is None else float(row[model]) for row in rows.values()]
        code = f"def rate(request):\n    return {replies}[request.images[0].getpixel((0, 0))[0]]\n"
        (folder / f"m{place}.py").write_text(code, encoding="utf-8")
        text += f'[[models]]\nname = "{model}"\nprovider = "python"\nmodel = "m{place}.py:rate"\n'
    (folder / "study.toml").write_text(text, encoding="utf-8")
    return _verdict(asyncio.run(asyncbench.study(folder / "study.toml", progress=False)), data)


def calibrate(data):
    """Its verdict is the best single model, and whether the blend is better still."""
    options = {"prediction_column": data.models, "cluster_column": "of"} | data.flags
    found = asyncbench.export(_table(data), "out.csv", calibrate=True, **options).calibration["all"]
    return Verdict(data.original_names.get(found.best_model.name, found.best_model.name), found.helps)


def renamed(data, random):
    groups = sorted({row[side] for row in data.rows for side in data.sides})
    new = dict(zip(groups, random.permutation(AWKWARD_NAMES).tolist(), strict=False))
    spare = ["a", "Tie", "3"]
    new |= dict(zip(data.models, random.permutation(spare).tolist(), strict=False))
    rows = [
        {new.get(name, name): new[cell] if name in data.sides else cell for name, cell in row.items()}
        for row in data.rows
    ]
    original_names = {now: was for was, now in new.items()}
    return replace(data, rows=rows, models=[new[model] for model in data.models], original_names=original_names)


def with_winners_named(data, random):
    data = renamed(data, random)
    return replace(data, rows=[row | {"winner": row[row["winner"].lower()]} for row in data.rows])


def reordered(data, random):
    columns = random.permutation(list(data.rows[0])).tolist()
    return replace(data, rows=[{name: row[name] for name in columns} for row in random.permutation(data.rows)])


def with_sides_swapped(data, random):
    other = {"A": "B", "B": "A"}
    swapped = ({"a": row["b"], "b": row["a"], "winner": other[row["winner"]]} for row in data.rows)
    rows = [row | swap if random.random() < 0.5 else row for row, swap in zip(data.rows, swapped, strict=True)]
    return replace(data, rows=rows)


def rescaled(data, random):
    factor, offset = random.choice([0.01, 25]), random.normal(0, 100)
    return replace(data, rows=[row | {"score": factor * row["score"] + offset} for row in data.rows])


def reversed_and_said(data, random):
    return replace(
        data, rows=[row | {"score": 100 - row["score"]} for row in data.rows], flags={"lower_is_better": True}
    )


def by_rater(data, random):
    rows = []
    for row in data.rows:
        errors = random.normal(0, 2, random.integers(1, 4))
        rows += (row | {"score": row["score"] + error} for error in errors - errors.mean())
    return replace(data, rows=rows)


def _without(data, command, loser, dropped):
    """`loser` is a group for `rank`, and else a model. It loses the rows that are `dropped`."""
    if command is rank:
        rows = [row for row in data.rows if not (dropped(row) and loser in map(row.get, data.sides))]
    else:
        rows = [row | {loser: None} if dropped(row) else row for row in data.rows]
    return replace(data, rows=rows)


def _rivals(data, command):
    return sorted({row[side] for row in data.rows for side in data.sides}) if command is rank else data.models


def _hard_prompts(data):
    scores = {}
    for row in data.rows:
        scores.setdefault(row["prompt"], []).append(row.get("score", 0))
    return set(sorted(scores, key=lambda prompt: np.mean(scores[prompt]))[: len(scores) // 2])


def with_a_newcomer(data, command, best):
    """It has next to no evidence, all of it perfect."""
    first = data.rows[0]
    if command is not rank:
        rows = [row | {"new": row["score"] if place < 6 else None} for place, row in enumerate(data.rows)]
        return replace(data, rows=rows, models=[*data.models, "new"])
    if "winner" in first:
        return replace(data, rows=[*data.rows, first | {"a": "new", "b": best, "winner": "A"}])
    return replace(data, rows=[*data.rows, first | {"image": "new.png", "by": "new", "score": 9, data.models[0]: 9}])


RATING_LAWS = [renamed, reordered, rescaled, reversed_and_said, by_rater]
VOTE_LAWS = [renamed, with_winners_named, reordered, with_sides_swapped]
CASES = [
    *((made_up, command, seed) for seed, command in enumerate((study, rank, compare, calibrate))),
    *((made_up_votes, rank, seed) for seed in (0, 1)),
    *((source, command, 0) for source in (avt, agiqa) for command in (rank, compare, calibrate)),
    (tone_mapping, rank, 0),
]


@pytest.fixture(params=CASES, ids=lambda case: f"{case[0].__name__}-{case[1].__name__}-{case[2]}")
def case(request, home):
    source, command, seed = request.param
    random = np.random.default_rng(seed)
    data = source(random if source in (made_up, made_up_votes) else request.getfixturevalue("reference_data"))
    verdict = command(data)
    assert verdict.best is not None
    return data, command, verdict, random


def test_another_way_of_writing_the_data_gives_the_same_verdict(case):
    data, command, verdict, random = case
    for law in VOTE_LAWS if "winner" in data.rows[0] else RATING_LAWS:
        assert command(law(data, random))[:2] == verdict[:2], law.__name__


def test_rows_that_one_rival_lacks_never_turn_a_verdict_round(case):
    data, command, verdict, _ = case
    hard, subset = _hard_prompts(data), data.rows[0]["set"]
    other = next(rival for rival in _rivals(data, command) if rival != verdict.best)
    for loser in (verdict.best, other):
        for dropped in (lambda row: row["prompt"] in hard, lambda row: row["set"] == subset):
            found = command(_without(data, command, loser, dropped))
            if command is calibrate:  # A model that rates only half of the rows is worth less for labelling them.
                assert found.best == verdict.best or loser == verdict.best
            else:
                assert found.best == verdict.best or (not found.decided and (found.reasons or not verdict.decided))


def test_a_newcomer_with_next_to_no_evidence_leaves_the_best_as_it_is(case):
    data, command, verdict, _ = case
    assert command(with_a_newcomer(data, command, verdict.best)).best == verdict.best


@pytest.mark.parametrize(
    ("source", "command", "best"),
    [(made_up, rank, "first"), (made_up, compare, "keen"), (made_up_votes, rank, "first")],
)
def test_a_known_truth_is_seldom_decided_wrongly(home, source, command, best):
    verdicts = [command(source(np.random.default_rng(seed), gap=0.05)) for seed in range(20)]
    assert sum(verdict.decided and verdict.best != best for verdict in verdicts) <= 1


def test_a_study_whose_truths_fall_drops_no_model(home):
    data = replace(reversed_and_said(made_up(np.random.default_rng(0)), None), flags={})
    verdict = study(data)
    assert (verdict[:2], "direction_unknown" in verdict.reasons) == ((None, False), True)
    said = asyncbench.compare("study-0/runs", lower_is_better=True)
    assert (said.best, {model.requests for model in said.models}) == ("keen", {120})


def test_real_raters_rows_give_the_verdicts_of_their_means(reference_data, home):
    means = {row["image"]: row for row in avt(reference_data).rows}
    raters = [
        means[row["image"]] | {"score": row["appeal"]}
        for row in read_table(reference_data / "avt/ratings.csv")
        if row["image"] in means
    ]
    assert (
        compare(Data(raters, ["quality", "realism"]))[:2]
        == compare(Data([*means.values()], ["quality", "realism"]))[:2]
    )
    assert rank(Data(raters, ["quality"]))[:2] == rank(Data([*means.values()], ["quality"]))[:2]
