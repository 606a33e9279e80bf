"""Runs made of numbers: Q-Bench's 15 real models, or made-up ones."""

import csv
import os
from pathlib import Path

import numpy as np

from asyncbench.core.items import Benchmark, Item, Subset
from asyncbench.core.run_data import Answer, RunData


def reference_data() -> Path:
    folder = os.environ.get("ASYNCBENCH_REFERENCE_DATA")
    if not folder:
        raise SystemExit("Set ASYNCBENCH_REFERENCE_DATA to the folder that holds qbench/ and unipercept/.")
    return Path(folder)


def q_bench(name: str) -> tuple[np.ndarray, dict[str, np.ndarray], np.ndarray | None]:
    """The truths, each model's ratings, and for KADID each row's reference image."""
    with (reference_data() / "qbench" / f"{name}.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    columns = {key: np.array([float(row[key]) for row in rows]) for key in rows[0] if key != "image"}
    references = np.array([int(row["image"][1:3]) for row in rows]) if name == "kadid" else None
    return columns.pop("score"), columns, references


def runs_data(
    truths: np.ndarray,
    models: dict[str, np.ndarray],
    clusters: np.ndarray | None = None,
    truth_scale: tuple[float, float] | None = None,
) -> list[RunData]:
    """Each model with every item answered. Letters make questions, and numbers ratings."""
    labels = [None] * len(truths) if clusters is None else [str(cluster) for cluster in clusters]
    task, metric = ("choice", "accuracy") if truths.dtype.kind == "U" else ("rating", "srcc")
    items = [
        Item(key=str(row), task=task, truth=truth, cluster=label)
        for row, (truth, label) in enumerate(zip(truths.tolist(), labels, strict=True))
    ]
    benchmark = Benchmark(name="table", title="", metric=metric, subsets={"all": Subset(truth_scale=truth_scale)})
    return [
        RunData(
            name=name,
            source="",
            benchmark=benchmark,
            items=items,
            answers={str(row): [Answer(value=value)] for row, value in enumerate(values.tolist())},
        )
        for name, values in models.items()
    ]
