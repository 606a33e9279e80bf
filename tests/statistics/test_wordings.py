"""Studies over wordings, and over each kind of question. The models are Python functions."""

import asyncio
from pathlib import Path

import numpy as np
import pytest

import asyncbench
from asyncbench.studies.comparison import compare
from tests.harness import read_table, write_photos
from tests.statistics.made_up import codes, noisy, ratings

MODELS = """
import random

def light(image, error):
    grey = image.getpixel((20, 20))[0]
    return min(100, max(0, round(grey / 2.55 + random.Random(image.tobytes()).gauss(0, error), 1)))

def answer(request, error):
    levels = [light(image, error) for image in request.images]
    if len(levels) == 2:
        return "AB"[levels[0] < levels[1]]
    return {"x": levels[0], "y": levels[0]} if '"x"' in request.text else levels[0]

def keen(request):
    return answer(request, 80 if "roughly" in request.text else 2)

def blunt(request):
    return answer(request, 2 if "roughly" in request.text else 80)
"""
PROMPTS = '[prompts]\nplain = "Rate its light from 0 to 100."\nrough = "Rate it roughly, from 0 to 100."'


def write_study(top, models=("keen", "blunt")):
    Path("models.py").write_text(MODELS, encoding="utf-8")
    tables = [f'[[models]]\nname = "{name}"\nprovider = "python"\nmodel = "models.py:{name}"' for name in models]
    Path("s.toml").write_text("\n".join(['benchmark = "photos.csv"\nout = "study"', top, *tables]), encoding="utf-8")
    return "s.toml"


def study(top, **more):
    return asyncio.run(asyncbench.study(write_study(top, **more), progress=False))


def grid(seed, noises, count=200):
    """`noises` is by MODEL/PROMPT."""
    truths, *predictions = noisy(seed, count, *noises.values())
    runs = [ratings(truths, own, name=name) for name, own in zip(noises, predictions, strict=True)]
    return compare(runs, prompts=list(dict.fromkeys(name.partition("/")[2] for name in noises)))


def test_each_model_is_run_with_each_prompt_and_a_reversal_is_named(cli, photos):
    found = cli("study", write_study(PROMPTS), "--json", "--markdown", "s.md")
    wordings = found.json["wordings"]
    assert {model["name"] for model in found.json["models"][:2]} == {"keen/plain", "blunt/rough"}
    assert (wordings["same_order"], sorted(*wordings["reversals"])) == (False, ["blunt", "keen"])
    assert (wordings["shares"]["interaction"] > 0.9, "different_settings" in found.warnings) == (True, False)
    assert cli("compare", "study", "--json").json["wordings"] == wordings
    assert "does not survive the wording" in Path("s.md").read_text(encoding="utf-8")
    cli("export", "study", "--to", "all.csv")
    assert "prediction_blunt/rough" in read_table("all.csv")[0]


def test_a_prompt_may_set_other_options_or_leave_our_wording(photos):
    found = study('attribute = "light=score"\n[prompts]\nours = {}\ntold = {prompt = "Look roughly."}', models=["keen"])
    assert (found.best, found.wordings.same_order, found.wordings.shares) == ("keen/ours", None, {})
    assert "flattered" in repr(found)


def test_racing_drops_the_losing_pairs(home):
    write_photos(home, 130)
    found = study(f"until_decided = true\ntolerance = 0\nsubset_column = 'set'\n{PROMPTS}")
    asked = {model.name: model.requests for model in found.models}
    assert asked == {"keen/plain": 130, "blunt/rough": 130, "keen/rough": 64, "blunt/plain": 64}
    assert found.wordings.held_out > 0.95
    within = asyncbench.compare(found, subset="a")
    assert (within.complete, [pair.items for pair in within.pairs if pair.apart]) == (True, [32] * 4)


@pytest.mark.parametrize("racing", ["false", "true"])
@pytest.mark.parametrize(
    "asked", ['attribute = "light=score"', 'attribute = ["x=score", "y=score"]', 'attribute = "light"\ndraw_pairs = 70']
)
def test_a_study_takes_each_kind_of_question(home, asked, racing):
    write_photos(home, 70)
    found = study(f"{asked}\nuntil_decided = {racing}")
    assert (found.best, found.decided, found.complete, found.wordings) == ("keen", True, True, None)
    assert asyncbench.compare("study").models == found.models


@pytest.mark.parametrize(
    ("top", "cause"),
    [
        (f'prompt = "Rate it."\n{PROMPTS}', "both by the prompt 'plain' and elsewhere"),
        ('[prompts]\n"a/b" = "Rate it."', "without a slash"),
        (f'{PROMPTS}\nmetric = "plcc"', "Move it above"),
        ("[prompts]\nsmall = {limit = 3}", "'limit' is unknown"),
        ('[prompts]\nblank = " "', "The prompt is empty"),
        ('[prompts]\nA = "Rate it."\na = "Rate it!"', "are called 'keen/a'"),
    ],
)
def test_bad_prompts_are_refused(photos, top, cause):
    with pytest.raises(asyncbench.SetupError, match=cause):
        study(top)


def test_the_spread_is_put_down_to_its_cause():
    by_wording = grid(0, {"p/good": 5, "p/bad": 30, "q/good": 6, "q/bad": 30}, count=2000).wordings
    by_model = grid(0, {"p/one": 5, "p/two": 5, "q/one": 30, "q/two": 30}, count=2000)
    assert min(by_wording.shares["wording"], by_model.wordings.shares["model"]) > 0.95
    assert (by_model.wordings.same_order, by_model.wordings.reversals, codes(by_model)) == (True, [], set())


def test_the_held_out_score_is_not_flattered_by_the_choice():
    found = [grid(seed, {f"m/{prompt}": 30 for prompt in range(6)}, count=60) for seed in range(25)]
    each_is_worth = np.mean([model.value for one in found for model in one.models])
    assert np.mean([one.models[0].value for one in found]) > each_is_worth + 0.1
    assert np.mean([one.wordings.held_out for one in found]) == pytest.approx(each_is_worth, abs=0.04)
