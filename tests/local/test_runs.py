"""Each way of asking, from the user's options to the tokens that the model is given."""

import asyncio
import re
import shlex
from pathlib import Path

import pytest
import transformers
from distributed import Scheduler, Worker

import asyncbench
from asyncbench.adapters.local import vision
from asyncbench.adapters.local.replying import Replier
from asyncbench.tuning import training
from tests.harness import records, write_table
from tests.local.asking import LOOPBACK, count_calls
from tests.local.tiny import REAL_MODEL, picture

END = "<end_of_utterance>"
RUBRIC = {"attribute": ["beauty", "calm"], "scale": (1, 7), "truth_scale": (1, 7)}
PAIR = {"attribute": "beauty", "pair": ("image", "other")}
BY_TEXT = {"rating": "text"}
# The options, the requests for each row, a pattern of a whole request, and the answers that tuning teaches.
WAYS = {
    "system, prefill and two images": (
        {"system": "Be fair.", "prefill": "Score:", "prompt": "Rate {other} beside {image} from 1 to 7."}
        | {"image_column": ["image", "other"], "truth_column": "beauty"},
        1,
        r"system: Be fair\.\|user: Rate @ beside @ from 1 to 7\.\|assistant: Score:",
        {"1", "7"},
    ),
    "rubric by tokens": (
        RUBRIC,
        2,
        r"user: @[^@|]* (beauty|calm) [^@|]*\|assistant: The \1 of this picture is",
        {"bad", "fair", "excellent"},
    ),
    "rubric by text": (
        RUBRIC | BY_TEXT,
        1,
        r"user: @[^@|]*beauty, calm[^@|]*\|assistant:",
        {'{"beauty":1,"calm":4}', '{"beauty":7,"calm":4}'},
    ),
    "pair by tokens": (PAIR, 2, r"user: Image A:@\nImage B:@[^@|]*beauty[^@|]*\|assistant:", {"A", "B"}),
    "pair by text": (PAIR | BY_TEXT, 2, r"user: Image A:@\nImage B:@[^@|]*beauty[^@|]*\|assistant:", {"A", "B"}),
}


@pytest.fixture
def table(tmp_path):
    for n in range(4):
        picture(n).save(tmp_path / f"{n}.png")
    rows = [
        {"image": f"{n}.png", "other": f"{n + 2}.png", "beauty": 1 + 6 * n, "calm": 4, "winner": "A"} for n in (0, 1)
    ]
    return write_table(tmp_path / "photos.csv", rows)


@pytest.fixture(scope="module")
def written(tiny_model):
    """Tokens as text, with @ for an image and | for the end of a turn."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_model)

    def decode(tokens):
        text = tokenizer.decode(tokens).replace("<pad>", "").replace(f"{END}\n", "|").removesuffix(END)
        return re.sub(r"(<fake_token_around_image>).*?\1", "@", text)

    return decode


async def replies(table, model, out, **options):
    result = await asyncbench.run(
        table, provider="transformers", model=model, max_tokens=2, out=out, progress=False, **options
    )
    assert result.complete
    return {(reply["item"], reply["rotation"]): reply for reply in records(out, "reply")}


def test_each_way_of_asking_reaches_the_model_here_and_on_a_cluster(table, tiny_model, tmp_path, written, monkeypatch):
    batches = count_calls(monkeypatch, Replier, "reply")

    async def main():
        async with (
            Scheduler(port=0, **LOOPBACK) as scheduler,
            Worker(scheduler.address, nthreads=1, memory_limit=0, **LOOPBACK) as worker,
        ):
            for name, (options, count, pattern, _) in WAYS.items():
                batches.clear()
                here = await replies(table, tiny_model, tmp_path / name, **options)
                before = worker.state.executed_count
                there = await replies(table, tiny_model, tmp_path / f"{name} 2", scheduler=scheduler.address, **options)
                assert worker.state.executed_count - before > len(here) == 2 * count

                sent = [written(row) for inputs, *_ in batches for row in inputs["input_ids"]]
                assert [text for text in sent if not re.fullmatch(pattern, text)] == []
                assert len(sent) == 4 * count
                for slot, reply in here.items():
                    assert there[slot]["text"] == reply["text"]
                    assert (there[slot]["token_probs"] or {}) == pytest.approx(reply["token_probs"] or {}, rel=1e-3)
                if "tokens" in name:  # Each attribute, and each order of a pair, is another question.
                    assert len({repr(reply["token_probs"]) for reply in here.values()}) == 4

    asyncio.run(main())


@pytest.mark.parametrize("name", WAYS)
def test_each_way_of_asking_is_tuned_as_it_is_asked(table, tiny_model, tmp_path, written, monkeypatch, name):
    options, count, pattern, answers = WAYS[name]
    seen, inputs_of = [], training._inputs
    monkeypatch.setattr(training, "_inputs", lambda *args: seen.append(inputs_of(*args)) or seen[-1])
    tuned = asyncbench.tune(table, model=tiny_model, out=tmp_path / "tuned", lora_rank=2, **options)
    assert tuned.examples == len(seen) == 2 * count
    taught = [inputs["labels"][0, 1:] for inputs in seen]
    assert {written(answer).strip() for answer in taught} == answers
    for inputs, answer in zip(seen, taught, strict=True):
        assert re.fullmatch(pattern, written(inputs["input_ids"][0, : -len(answer)]))


@pytest.mark.parametrize("options", [{"attribute": ["a", "b", "c", "d"]}, {"rotate_options": True}])
def test_a_run_encodes_each_image_once_though_few_are_kept(tiny_model, tmp_path, monkeypatch, options):
    monkeypatch.setattr(vision, "LIMIT_IMAGES", 3)
    encodings = count_calls(monkeypatch, transformers.Idefics3Model, "get_image_features")
    question = {} if "attribute" in options else {"question": "Which?\nA. This\nB. That\nC. Both\nD. None"}
    for n in range(6):
        picture(n).save(tmp_path / f"{n}.png")
    table = write_table(tmp_path / "photos.csv", [{"image": f"{n}.png"} | question for n in range(6)])
    assert len(asyncio.run(replies(table, tiny_model, tmp_path / "run", **options))) == 24
    assert len(encodings) == 6


def test_the_demo_rates_its_images_and_writes_its_report(cli, tiny_model, home, monkeypatch):
    monkeypatch.setattr("asyncbench.datasets.starter.user_cache_path", lambda *_, **__: home)
    makefile = (Path(__file__).parents[2] / "Makefile").read_text("utf-8").replace("\\\n", "")
    recipe = re.search(r"^demo:.*\n((?:\t.*\n)+)", makefile, re.MULTILINE)[1]
    for command in re.findall(r"/asyncbench ([^>\n]*)", recipe):
        assert cli(*(tiny_model if word == REAL_MODEL else word for word in shlex.split(command))).code == 0
    assert cli("score", "runs/demo", "--json").json["counts"]["scored"] == 10
    assert Path(re.search(r"abspath (.*)\)", recipe)[1]).is_file()
