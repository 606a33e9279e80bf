"""Each guide works as it is written, from its first command to its last."""

import ast
import asyncio
import json
import random
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image

from asyncbench.config.options import TuneOptions
from tests.asking.common import level
from tests.data.pictures import COGIP, photos_as_cogip
from tests.data.test_shards import grey, write_shards
from tests.harness import read_table, write_photos, write_table
from tests.local.tiny import build_tiny_encoder
from tests.people.rating import images_in
from tests.server import noise, rate_brightness
from tests.test_docs import ROOT, blocks, commands

GUIDES = ROOT / "docs/guides"


def answer(asked):
    if len(asked.images) == 2:
        return "AB"[level(asked.images[0]) + 30 * noise(asked) < level(asked.images[1])]
    if asked.schema:
        return json.dumps({name: {"reason": "So it is.", "score": 50} for name in asked.schema["required"]})
    return f"{level(asked.image) / 100:.3f}" if "Judge" in asked.prompt else rate_brightness(asked)


@pytest.fixture
def rows(server, home, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url())
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.address)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.address)
    server.answer = answer
    return read_table(write_photos(home, 48, size=(32, 32)))


@pytest.fixture
def follow(cli):
    def call(name, smaller=None):
        """Returns what each command printed."""
        printed = []
        for text in blocks(GUIDES / name, "toml"):
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text, encoding="utf-8")
        for command in commands(GUIDES / name):
            for shown, small in (smaller or {}).items():
                command = command.replace(shown, small)
            finished = cli(*shlex.split(command)[1:])
            assert finished.code == 0, f"{command}\n{finished.err}"
            printed.append(finished.out)
            if command.startswith("asyncbench survey"):
                send_back(images_in("survey.html"))
        return printed

    return call


def send_back(images):
    """Three raters who like bright images. The test in tests/people has such files made by a browser."""
    Path("ratings").mkdir()
    paths = {image: next(Path().glob(f"*/{image}")) for image in images}
    for bias, rater in enumerate(("ann", "bob", "eve")):
        scores = {image: 1 + (level(path.read_bytes()) + 9 * bias) // 55 for image, path in paths.items()}
        rows = [{"rater": rater, "image": image, "beauty": n, "quality": n} for image, n in scores.items()]
        write_table(Path(f"ratings/{rater}.csv"), rows)


def write_as_shown(guide, name, rows):
    """With the columns that the guide's example has."""
    header = blocks(GUIDES / guide, "csv")[0].splitlines()[0].split(",")
    write_table(Path(name), [dict(zip(header, row, strict=True)) for row in rows])


def test_run_a_benchmark(follow, server, rows, hub):
    hub.publish(COGIP, photos_as_cogip(rows))
    follow("run-a-benchmark.md")
    assert len(server.bought) == 2 * 48
    assert "gpt-6-luna" in Path("methods.txt").read_text(encoding="utf-8")
    assert {figure.suffix for figure in Path("figures").iterdir()} >= {".pdf", ".png"}


def test_choose_a_model(follow, rows):
    write_as_shown("choose-a-model.md", "rated.csv", [(row["image"], row["score"]) for row in rows])
    assert "cheapest" in follow("choose-a-model.md")[-1].lower()


def test_label_a_folder(follow, server, rows):
    Path("photos").symlink_to("images")
    assert any(" of 3 raters" in printed for printed in follow("label-a-folder.md"))
    assert [asked.batch for asked in server.bought] == [True] * 48 + [False] * 48


def test_rank_generators(follow, rows):
    cells = []
    for caption in range(16):
        own = sorted(rows[3 * caption : 3 * caption + 3], key=lambda row: float(row["score"]))
        for row, name in zip(own, ("dim", "middling", "bright"), strict=True):
            Path("generated", name).mkdir(parents=True, exist_ok=True)
            cells.append((Path(row["image"]).rename(f"generated/{name}/{caption}.jpg"), name, f"scene {caption}"))
    write_as_shown("rank-generators.md", "generated.csv", cells)
    _, unchecked, _, checked, _, _, by_pairs = follow("rank-generators.md")
    assert ("asyncbench survey runs/judged" in unchecked, "People's mean" in checked) == (True, True)
    for printed in (unchecked, checked, by_pairs):
        assert printed.index("bright") < printed.index("dim")


def test_use_a_notebook(rows):
    write_as_shown("choose-a-model.md", "rated.csv", [(row["image"], row["score"]) for row in rows])
    cells, names = "\n".join(blocks(GUIDES / "use-a-notebook.md", "python")), {"__name__": "notebook"}
    asyncio.run(eval(compile(cells, "guide", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names))
    assert (names["comparison"].best, len(names["rows"])) == ("gpt-6-luna", 48)


def test_keep_the_best(follow, cli, server, rows, home, monkeypatch):
    encoder = build_tiny_encoder(home / TuneOptions.model_fields["model"].default)  # A folder goes before the Hub.
    monkeypatch.setenv("XDG_CACHE_HOME", str(encoder))
    write_shards(home / "shards", 2, 40, image=lambda number: grey(3 * number))
    follow("keep-the-best.md", {"--limit 1000": "--limit 20"})
    assert len(server.bought) == 20 + 8
    assert min(int(row["level"]) for row in read_table(Path("finest.csv"))) >= 66

    Path("one").mkdir()
    Image.new("RGB", (341, 256)).save("one/photo.jpg")
    judge = ("--attribute", "beauty", "--provider", "openai", "--model", "gpt-6.1-terra")
    each_usd = cli("plan", "one", *judge, "--json").json["cost_usd"]["expected"]
    for images in (2_000_000, 1_000, 200_000):
        assert f"| {images:,} | ${images * each_usd:.2f} |" in (GUIDES / "keep-the-best.md").read_text("utf-8")


@pytest.fixture
def prints_as_shown(cli, monkeypatch):
    def check(guide, command):
        monkeypatch.setenv("COLUMNS", "110")
        printed = [line.rstrip() for line in cli(*command.split()).out.splitlines()]
        assert [line for line in blocks(GUIDES / guide, "text")[0].splitlines() if line not in printed] == []

    return check


def test_the_result_shown_is_that_of_the_stored_example(prints_as_shown):
    shutil.copytree(ROOT / "runs/example", "example")
    prints_as_shown("run-a-benchmark.md", "score example")


def test_the_output_shown_is_that_of_real_data(prints_as_shown, reference_data):
    Path("data").symlink_to(reference_data)
    plan = "plan data/oasis/images --attribute beauty --provider openai --max-image-side 768"
    prints_as_shown("label-a-folder.md", plan)

    models = ("qwen-vl", "internlm_xcomposer_vl", "llava_v1.5", "shikra")
    columns = " ".join(f"--prediction-column {model}" for model in models)
    prints_as_shown("choose-a-model.md", f"compare data/qbench/koniq.csv {columns} --tolerance 0.05")

    judged = read_table(Path("data/agiqa/judges.csv"))
    for generator in {row["generator"] for row in judged}:
        own = [row for row in judged if row["generator"] == generator]
        for row in random.Random(0).sample(own, len(own) - 30):
            row["score"] = ""
    write_table(Path("agiqa.csv"), judged)
    rank = "rank agiqa.csv --group-column generator --prediction-column qwen-vl --cluster-column prompt_id"
    prints_as_shown("rank-generators.md", f"{rank} --random-sample")
