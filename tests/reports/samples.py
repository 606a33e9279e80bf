"""Seeded runs of made-up models, for the reports to be about."""

import random
from dataclasses import replace
from itertools import combinations

import PIL.Image

from asyncbench.config.options import ReportOptions
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Benchmark, Item, Subset
from asyncbench.core.run_data import Answer, RunData
from asyncbench.reports.files import write_reports
from asyncbench.scoring.summary import summarise
from asyncbench.studies.comparison import compare
from tests.harness import write_table

SCRIPT = "</pre></script><script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"
NAME = "</text><script> $\\frac{$ 通义\x1b"
SCALE = (0.0, 10.0)
OPTIONS = {"A": "Low", "B": "Medium", "C": "High"}


def rated(name, *, noise=1.0, count=60, subsets=("sharp", "bright"), benchmark="table", cost_usd=0.001, root=None):
    """`subsets` may map each name to its domain."""
    truths, errors = random.Random(0), random.Random(name)
    domains = subsets if isinstance(subsets, dict) else dict.fromkeys(subsets)
    items, answers = [], {}
    for index in range(count):
        key, truth = f"{index}.png", round(truths.uniform(1, 9), 2)
        subset = list(domains)[index % len(domains)]
        fields = {"image": key, "score": truth}
        items.append(
            Item(
                key=key,
                images=(ImageRef(key),),
                prompt="Rate it.",
                subset=subset,
                scale=SCALE,
                truth=truth,
                fields=fields,
            )
        )
        rating = min(10, max(0, errors.gauss(truth, noise)))
        answers[key] = [Answer(text=f"{rating:.2f}", cost_usd=cost_usd, latency_s=0.5)]
    about = {name: Subset(domain=domain, truth_scale=SCALE) for name, domain in domains.items()}
    return RunData(
        name=name,
        source=f"runs/{name}",
        benchmark=Benchmark(name=benchmark, title="Photos", metric="srcc", subsets=about, columns=("image", "score")),
        items=items,
        answers=answers,
        settings={"model": name, "temperature": 0},
        requests=count,
        cost_usd=cost_usd * count,
        image_root=root,
    )


def asked(name, *, skill=0.6, count=90):
    luck = random.Random(name)
    items, answers = [], {}
    for index in range(count):
        key, truth = f"{index}.png", "ABC"[index // 3 % 3]
        fields = {"image": key, "template": ("How", "Why")[index % 2], "category": f"Topic {index % 5}"}
        subset = ("IAA", "IQA", "ISTA")[index % 3]
        items.append(
            Item(
                key=key,
                images=(ImageRef(key),),
                task="choice",
                prompt="Which?",
                subset=subset,
                options=OPTIONS,
                truth=truth,
                fields=fields,
            )
        )
        answers[key] = [Answer(text=truth if luck.random() < skill else luck.choice("ABC"))]
    benchmark = Benchmark(
        name="unipercept-vqa",
        title="Questions",
        metric="accuracy",
        subsets={domain: Subset(domain=domain) for domain in ("IAA", "IQA", "ISTA")},
        breakdowns=("category", "template"),
    )
    return RunData(name=name, source=f"runs/{name}", benchmark=benchmark, items=items, answers=answers)


def replying(run_data, replies):
    """The same run, with these texts as its first replies."""
    changed = {item.key: [Answer(text=text)] for item, text in zip(run_data.items, replies, strict=False)}
    return replace(run_data, answers=run_data.answers | changed)


def write_votes(path):
    """Seven methods, each of which beats those after it in 8 of 10 scenes."""
    rows = [
        {"scene": scene, "a": f"method{a}", "b": f"method{b}", "winner": "AB"[(scene + a + b) % 5 == 0]}
        for a, b in combinations(range(7), 2)
        for scene in range(10)
    ]
    return write_table(path, rows)


def draw_images(run_data):
    for index, item in enumerate(run_data.items):
        PIL.Image.new("RGB", (48, 32), (index * 4 % 256, 90, 160)).save(run_data.image_root / item.image)


def report(kind, path, *runs_data):
    comparison = compare(runs_data, metric=None, tolerance=0.01, parser="robust") if len(runs_data) > 1 else None
    results = [summarise(run_data) for run_data in runs_data]
    write_reports(runs_data, results, comparison, ReportOptions(**{kind: path}), parser="robust")
    return path
