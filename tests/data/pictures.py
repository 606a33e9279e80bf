"""Small real images, and the tables that hold them."""

import base64
import io
import itertools
import json
import random
from pathlib import Path

import pyarrow
import pyarrow.parquet
from PIL import Image

COGIP = "foolen/CogIP-Bench"
UNIPERCEPT = "Thunderbolt215215/UniPercept-Bench"


def picture(seed, kind="JPEG", side=24):
    buffer = io.BytesIO()
    Image.frombytes("RGB", (side, side), random.Random(seed).randbytes(side * side * 3)).save(buffer, kind)
    return buffer.getvalue()


def b64(data):
    return base64.b64encode(data).decode()


def parquet(rows, schema=None, **options):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows, schema), buffer, **options)
    return buffer.getvalue()


def cogip_files(first_picture=0):
    """CogIP-Bench as the Hub holds it, with two rows a subset in each split."""
    truths = {
        "aesthetics": (5, 1.25),
        "Funniness": (9, 4.9),
        "emotional valence": (-1, 0),
        "memorability": (0.35, 0.65),
    }
    cell = pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()})
    schema = pyarrow.schema({"id": "string", "image": cell, "dimension": "string", "prompt": "string", "score": "f4"})
    seeds, files = itertools.count(first_picture), {}
    for split in ("test", "train"):
        rows = [
            {
                "id": f"{n:06}",
                "image": {"bytes": picture(next(seeds))},
                "dimension": dimension,
                "prompt": f"<image>  \nJudge it, wording {n}.",
                "score": score,
            }
            for dimension, scores in truths.items()
            for n, score in enumerate(scores)
        ]
        files[f"data/{split}-00000-of-00001.parquet"] = parquet(rows, schema)
    return files | {"metadata_test.jsonl": '{"image": "images/Funniness/000000.jpg", "prompt": "Funny?", "score": 1}'}


def unipercept_files():
    """As in the authors' Git repository, the paths start one folder above the Hub's files."""
    files = {"VR/ISTA/ISTA-10K/ISTA-10K.json": json.dumps([{"image": f"{n}.jpg", "gt_score": n} for n in (7, 8)])}
    files |= {f"VR/ISTA/ISTA-10K/image/{n}.jpg": picture(n) for n in (7, 8)}
    for first, domain in zip((0, 2, 4), ("IAA", "IQA", "ISTA"), strict=True):
        images = {f"VQA/{domain}/image/{n}.jpg": picture(n) for n in (first, first + 1)}
        rows = [{"image": f"benchmark/{name}", "question": "Sharp? A. Yes B. No", "answer": "A"} for name in images]
        files |= images | {f"VQA/{domain}/UniPercept-Bench-{domain}.json": json.dumps(rows)}
    return files


def photos_as_cogip(rows):
    """The rows of a table of photos, as CogIP-Bench's test split on the Hub."""
    subsets = ("Aesthetics", "Funniness", "Emotional_Valence", "Memorability")
    records = [
        {
            "image": {"bytes": Path(row["image"]).read_bytes(), "path": f"{n:06}.jpg"},
            "dimension": subsets[n % 4],
            "prompt": f"<image> Judge its {subsets[n % 4]}.",
            "score": float(row["score"]) / 100,
        }
        for n, row in enumerate(rows)
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), shard := io.BytesIO())
    return {"data/test-00000-of-00001.parquet": shard.getvalue()}
