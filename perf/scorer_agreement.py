"""How well a scorer agrees with people on images unlike those it learnt from: python -m perf.scorer_agreement

It needs ASYNCBENCH_REFERENCE_DATA. Each draw tunes on 100 ratings, and tests on the themes or prompts that are left.
With --judge RUN, a run on OASIS's ratings.csv, it also gives that judge's SRCC, and that of its blend with the scorer.
"""

import argparse
import csv
import os
import random
import re
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import asyncbench
from asyncbench.adapters.local.loading import find_model
from asyncbench.adapters.local.scorer import Heads
from asyncbench.config.options import TuneOptions
from asyncbench.core.images import ImageRef
from asyncbench.images.store import ImageStore
from asyncbench.stats.blend import fit_blend
from asyncbench.tuning.features import features_of
from perf.harness import scratch
from tests.harness import read_table, write_table

LABELS = 100
DATA = {
    "oasis/ratings.csv": ["beauty", "valence", "arousal"],
    "avt/means.csv": ["appeal", "realism", "quality"],
}


def judged(runs):
    """By attribute and image."""
    ratings = {}
    for run in runs:
        (attribute,) = asyncbench.score(run)._runs_data[0].settings["attributes"]
        asyncbench.export(run, "judged.csv")
        ratings[attribute] = {row["image"]: float(row["prediction"] or "nan") for row in read_table(Path("judged.csv"))}
    return ratings


def measure(table, attributes, encoder, draws, judges):
    with table.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    themes = np.array([row.get("prompt_id") or re.sub(r" \d+\.jpg", "", row["image"]) for row in rows])
    store, refs = ImageStore(table.parent), [ImageRef(row["image"]) for row in rows]
    source = find_model(encoder, trust_remote_code=False)
    features = features_of({store.hash(ref): ref for ref in refs}, store, source, "float32")
    figures = {attribute: [] for attribute in attributes}
    for draw in range(draws):
        taught = np.argsort([random.Random(f"{draw} {theme}").random() for theme in themes], kind="stable")[:LABELS]
        unseen = ~np.isin(themes, themes[taught])
        labels = write_table(Path("labels.csv"), [rows[row] | {"theme": themes[row]} for row in taught])
        out = Path(f"{table.stem}-{Path(encoder).name}-{draw}")
        options = {"attribute": attributes, "cluster_column": "theme", "images": table.parent}
        tuned = asyncbench.tune(labels, model=encoder, out=out, **options)
        for attribute, scores in zip(attributes, Heads(out).scores(features).T, strict=True):
            truths = np.array([float(row[attribute]) for row in rows])
            own = [tuned.attributes[attribute].srcc.value, spearmanr(scores[unseen], truths[unseen]).statistic]
            if attribute in judges and table.parent.name == "oasis":
                judge = np.array([judges[attribute][row["image"]] for row in rows])
                known = np.where(np.isin(np.arange(len(rows)), taught), truths, np.nan)
                blend = fit_blend(np.column_stack([scores, judge]), known, themes).values
                both = unseen & np.isfinite(judge)
                own += [spearmanr(model[both], truths[both]).statistic for model in (scores, judge, blend)]
            figures[attribute].append(own)
    for attribute, own in figures.items():
        means, errors = np.mean(own, 0), np.std(own, 0) / np.sqrt(draws)
        named = zip(("reported", "unseen", "| where judged: scorer", "judge", "blend"), means, errors, strict=False)
        print(
            f"{table.parent.name:6} {attribute:8}",
            *(f"{name} {mean:.3f} ± {error:.3f} " for name, mean, error in named),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", action="append")
    parser.add_argument("--judge", action="append", default=[], type=lambda run: Path(run).absolute())
    parser.add_argument("--draws", type=int, default=50)
    arguments = parser.parse_args()
    reference = Path(os.environ["ASYNCBENCH_REFERENCE_DATA"]).absolute()
    with scratch():
        judges = judged(arguments.judge)
        for encoder in arguments.encoder or [TuneOptions.model_fields["model"].default, "facebook/dinov2-small"]:
            print(encoder)
            for table, attributes in DATA.items():
                measure(reference / table, attributes, encoder, arguments.draws, judges)


if __name__ == "__main__":
    main()
