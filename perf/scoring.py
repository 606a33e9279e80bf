"""The time that scoring takes, with parsing and intervals: `python -m perf.scoring`."""

import json
import random
import time

from asyncbench.core.images import ImageRef
from asyncbench.core.items import Benchmark, Item, Subset
from asyncbench.core.run_data import Answer, RunData
from asyncbench.scoring.summary import summarise
from perf.replays import reference_data


def unipercept() -> tuple[list[Item], dict[str, Subset]]:
    items, subsets = [], {}
    for file in sorted((reference_data() / "unipercept").glob("benchmark/VR/*/*/*.json")):
        name = file.stem
        subsets[name] = Subset(domain=file.parent.parent.name)
        for place, row in enumerate(json.loads(file.read_text(encoding="utf-8"))):
            cluster = row["image"].partition("_")[0] if name in ("KADID", "PIPAL") else None
            items.append(_item(f"{name}/{place}", name, float(row["gt_score"]), cluster))
    return items, subsets


def one_subset(count: int) -> tuple[list[Item], dict[str, Subset]]:
    draw = random.Random(0)
    items = [_item(str(row), "all", round(draw.uniform(0, 100), 2), None) for row in range(count)]
    return items, {"all": Subset(truth_scale=(0, 100))}


def _item(key: str, subset: str, truth: float, cluster: str | None) -> Item:
    return Item(key=key, images=(ImageRef(key),), subset=subset, scale=(0, 100), truth=truth, cluster=cluster)


def timed(items: list[Item], subsets: dict[str, Subset]) -> float:
    """One reply in fifty is unreadable, so that `worst` and `best` are worked out too."""
    draw = random.Random(0)
    tops = {name: max(item.truth for item in items if item.subset == name) for name in subsets}
    answers = {}
    for item in items:
        rating = round(60 * item.truth / tops[item.subset] + draw.uniform(0, 40))
        answers[item.key] = [Answer(text="A fine picture." if draw.random() < 0.02 else str(rating))]
    benchmark = Benchmark(name="table", title="", metric="rating_score", subsets=subsets)
    run_data = RunData(name="", source="", benchmark=benchmark, items=items, answers=answers)
    start_s, start_cpu_s = time.perf_counter(), time.process_time()
    score = summarise(run_data).overall["rating_score"]
    wall_s, cpu_s = time.perf_counter() - start_s, time.process_time() - start_cpu_s
    print(
        f"{len(items):>7,} rows in {len(subsets)} subsets: {wall_s:.2f} s, {cpu_s:.2f} s of CPU; "
        f"rating_score {score.value:.3f} ({score.low:.3f} to {score.high:.3f})"
    )
    return cpu_s


def main() -> None:
    timed(*one_subset(2000))
    timed(*unipercept())
    small, large = timed(*one_subset(20_000)), timed(*one_subset(200_000))
    print(f"Ten times the rows take {large / small:.1f} times the CPU.")


if __name__ == "__main__":
    main()
