"""What earlier releases stored becomes today's here, as it is read. Their files are never changed by reading."""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from asyncbench.config.spec import RunSpec
from asyncbench.core.item_columns import Items
from asyncbench.store.item_lines import item_of
from asyncbench.store.manifest import Manifest
from asyncbench.tasks.repeated_rows import merged_items, repeated_rows

_ANY_CONTEXT = "*"
"""Format 1 did not record what a reply depended on, so its replies are bound to what is first seen afterwards."""

# Format 1 kept these in its code, and not in the manifest.
_BENCHMARKS: dict[str, dict[str, Any]] = {
    "cogip": {"paper_metrics": ("mse", "mae", "srcc")},
    "unipercept-vr": {"paper_rule": "first_number"},
}
_UNIPERCEPT_SCALES = {
    "ArtiMuse-10K": (0, 10),
    "FLICKR-AES": (0.2, 1),
    **dict.fromkeys(("AVA", "TAD66K"), (1, 10)),
    **dict.fromkeys(("KADID", "PIPAL"), (1, 5)),
    **dict.fromkeys(("KonIQ-10K", "SPAQ", "ISTA-10K"), (0, 100)),
}


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    benchmark = manifest["benchmark"] | _BENCHMARKS.get(manifest["benchmark"]["name"], {})
    if benchmark["name"] == "unipercept-vr":
        for name, subset in benchmark["subsets"].items():
            subset["nominal_scale"] = _UNIPERCEPT_SCALES[name]
    return manifest | {
        "format": 2,
        "benchmark": benchmark,
        "shots": [item_of(shot) for shot in manifest["shots"]],
        "wording": {"hint": "{question}"},  # A question's hint was not sent.
        "format_1_contexts": [_ANY_CONTEXT],
    }


def upgraded_items(items: Items, manifest: Manifest) -> Items:
    """Earlier releases kept an item for each of a table's rows, even where rows repeated a request."""
    return merged_items(items, repeated_rows(items)) if manifest.benchmark.name == "table" else items


def history_of_orphan(spec: RunSpec, folder: Path) -> dict[str, object]:
    """For a journal whose manifest is lost, and may be in format 1. Then only the folder's name shows its settings."""
    return {"format_1_contexts": [_ANY_CONTEXT]} if spec.digest in folder.name else {}


def with_contexts_bound(manifest: Manifest, context_of: Callable[[str], str]) -> Manifest:
    if _ANY_CONTEXT not in manifest.format_1_contexts:
        return manifest
    contexts = set(map(context_of, manifest.benchmark.subsets))
    return manifest.model_copy(update={"format_1_contexts": sorted(contexts)})


def older_fingerprints(manifest: Manifest, context: str, prompt: str) -> tuple[str, ...]:
    """Format 1 has a hash of the unrotated prompt in the place of a fingerprint."""
    return (_prompt_hash(prompt),) if context in manifest.format_1_contexts else ()


@lru_cache(maxsize=256)
def _prompt_hash(prompt: str) -> str:
    return hashlib.sha256(prompt.encode()).hexdigest()[:16]
