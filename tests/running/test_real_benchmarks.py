"""The benchmarks' real files, with stand-in images, through the real SDKs. Every metric equals scipy's."""

import io
import json
import random
import shutil
from collections import defaultdict

import numpy as np
import pytest
from PIL import Image
from scipy import stats

COGIP_SCALES = {"Aesthetics": (0, 10), "Funniness": (0, 10), "Emotional_Valence": (-3, 3), "Memorability": (0, 1)}
DOMAINS = ("IAA", "IQA", "ISTA")


class Oracle:
    """Stand-in images that say which row they are, and a model that answers near that row's truth."""

    def __init__(self):
        self.rows = []
        self.pairs = defaultdict(list)
        self._stems = {}

    def stand_in(self, path, subset, truth):
        """One pixel, whose colour is the row's number. An image that is listed again keeps its first."""
        if path in self._stems:
            self.rows[self._stems[path]][1].append(truth)
            return
        self._stems[path] = len(self.rows)
        path.parent.mkdir(parents=True, exist_ok=True)
        picture = Image.frombytes("RGB", (1, 1), len(self.rows).to_bytes(3))
        picture.save(path, "BMP" if path.suffix == ".bmp" else "PNG")
        self.rows.append((subset, [truth]))

    def rate(self, asked, scale_of, digits):
        number = int.from_bytes(Image.open(io.BytesIO(asked.image)).tobytes())
        subset, truths = self.rows[number]
        low, high = scale_of(subset)
        rating = round(min(high, max(low, truths[0] + random.Random(number).gauss(0, 0.2) * (high - low))), digits)
        self.pairs[subset] += [(rating, truth) for truth in truths]
        return rating


def scipys(pairs):
    ratings, truths = np.array(pairs).T
    srcc, plcc = stats.spearmanr(ratings, truths).statistic, stats.pearsonr(ratings, truths).statistic
    return {
        "srcc": srcc,
        "plcc": plcc,
        "krcc": stats.kendalltau(ratings, truths).statistic,
        "rating_score": (srcc + plcc) / 2,
    }


def values(metrics, names):
    return {name: metrics[name]["value"] for name in names}


@pytest.mark.parametrize(("provider", "split", "count"), [("openai", "test", 1719), ("anthropic", "train", 3200)])
def test_cogip(cli, server, home, reference_data, provider, split, count):
    data, oracle = reference_data / "cogip", Oracle()
    if split == "train":
        rows = json.loads((data / "cognition_training.json").read_bytes())
        rows = [(row["image"][0], row["conversations"][1]["value"]) for row in rows]
    else:
        rows = [
            (messages[0]["content"][0]["image"], score)
            for name in COGIP_SCALES
            for messages, score in zip(
                *(
                    json.loads((data / f"test_msg_file/{name}/{name}_{part}.json").read_bytes())
                    for part in ("messages", "scores")
                ),
                strict=True,
            )
        ]
    for image, score in rows:
        oracle.stand_in(home / "images" / image, image.partition("/")[0], float(score.split()[-1]))
    server.answer = lambda asked: f"medium {oracle.rate(asked, COGIP_SCALES.get, 3):.3f}"
    where = ("--data", data, "--images", "images", "--split", split)
    result = cli("run", "cogip", *where, "--provider", provider, "--base-url", server.url(provider), "--json").json
    assert result["counts"]["scored"] == len(server.asked) == count
    assert not any("<image>" in asked.prompt for asked in server.asked)
    for name, pairs in oracle.pairs.items():
        errors = np.subtract(*np.array(pairs).T)
        expected = scipys(pairs) | {"mae": np.abs(errors).mean(), "mse": np.square(errors).mean()}
        assert values(result["subsets"][name]["metrics"], expected) == pytest.approx(expected, abs=1e-9)
    mean_srcc = np.mean([scipys(pairs)["srcc"] for pairs in oracle.pairs.values()])
    assert result["overall"]["srcc"]["value"] == pytest.approx(mean_srcc)
    assert "mae" not in result["overall"]


def test_unipercept(cli, server, home, reference_data, request):
    """Every 20th row has an image, or with --all-rows all 51,597."""
    step = 1 if request.config.getoption("--all-rows") else 20
    shutil.copytree(reference_data / "unipercept", "data", copy_function=shutil.copyfile)
    oracle, sets = Oracle(), defaultdict(list)
    for file in (home / "data").glob("benchmark/VR/*/*/*.json"):
        file.parent.chmod(0o755)
        sets[file.parts[-3]].append(file.stem)
        rows = json.loads(file.read_bytes())
        present = {row["image"] for row in rows[::step]}
        for row in rows:
            if row["image"] in present:
                oracle.stand_in(file.parent / "image" / row["image"], file.stem, row["gt_score"])
    server.answer = lambda asked: str(oracle.rate(asked, lambda _: (0, 100), None))
    command = ("run", "unipercept-vr", "--data", "data", "--skip-missing", "--provider", "openai")
    result = cli(*command, "--base-url", server.url(), "--json").json
    assert result["counts"]["scored"] >= 51_597 / step
    assert result["counts"]["scored"] > len(server.asked) == len({asked.key for asked in server.asked})
    assert {asked.turns[0][1] for asked in server.asked} == {"image/png"}
    for name, pairs in oracle.pairs.items():
        assert values(result["subsets"][name]["metrics"], scipys(pairs)) == pytest.approx(scipys(pairs), abs=1e-9)
    means = {d: np.mean([scipys(oracle.pairs[name])["rating_score"] for name in sets[d]]) for d in DOMAINS}
    assert {d: result["domains"][d]["metrics"]["rating_score"]["value"] for d in DOMAINS} == pytest.approx(means)
    assert result["overall"]["rating_score"]["value"] == pytest.approx(np.mean(list(means.values())))
