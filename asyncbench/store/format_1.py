"""Reading run format 1. Its journal and its items need no change, and its manifest is filled in as it is read."""

import hashlib
from functools import lru_cache
from typing import Any

from asyncbench.store.item_lines import item_of

ANY_CONTEXT = "*"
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
        "format_1_contexts": [ANY_CONTEXT],
    }


@lru_cache(maxsize=256)
def prompt_hash(prompt: str) -> str:
    """What format 1 has in the place of a fingerprint."""
    return hashlib.sha256(prompt.encode()).hexdigest()[:16]
