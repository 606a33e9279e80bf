"""Noticing that an item's images are no longer those that a stored reply was about."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from asyncbench.core.columns import Places, hashes_of
from asyncbench.core.errors import ImageError, SetupError
from asyncbench.core.images import ImageRef
from asyncbench.core.item_columns import Items
from asyncbench.core.items import Item
from asyncbench.core.progress import tracked
from asyncbench.images.store import ImageStore
from asyncbench.store.run import Run


def joint_hash(hashes: Sequence[str]) -> str:
    return "+".join(hashes)


def joint_stamp(refs: Sequence[ImageRef], images: ImageStore) -> int | None:
    """Changes when any of the images does, and is far cheaper than their hashes. None where one is not there."""
    joint = 0
    for ref in refs:
        if (stamp := images.stamp(ref)) is None:
            return None
        joint = (joint * 31 + stamp + (int(ref.hash[:15], 16) if ref.hash else 0)) % 2**63
    return joint


def current_hash(item: Item, images: ImageStore) -> str | None:
    """What the item has stands where its images can't be read."""
    try:
        return joint_hash([images.hash(ref) for ref in item.images])
    except ImageError:
        return item.image_hash


def mark_changed_images(run: Run, images: ImageStore) -> None:
    """Note the hash of each item's images that have changed."""
    marked, places = {}, _maybe_changed(run, images)
    for place, (item, replies) in zip(places.tolist(), run.answers.about(run.items.take(places)), strict=True):
        if not replies or (stamp := joint_stamp(item.images, images)) is None:
            continue
        current = next((a.image_hash for a in replies if a.image_stamp == stamp), None) or current_hash(item, images)
        if (mark := None if all(a.image_hash == current for a in replies) else current) != item.image_hash:
            marked[place] = replace(item, image_hash=mark)
    run.replace_items(marked)


def _maybe_changed(run: Run, images: ImageStore) -> Places:
    """The items that are marked already, or have a reply about images with another stamp."""
    items, answers = run.items, run.answers
    counts, places = answers.joined_to(items)
    refs = tracked(items.take(np.flatnonzero(counts)).column("images"), "Looking for changed images", len(items))
    stamps = hashes_of(joint_stamp(own, images) for own in refs).repeat(counts[counts > 0])
    differs = stamps != hashes_of(answers.column("image_stamp"))[places]
    is_suspect = np.fromiter(map(bool, items.column("image_hash")), bool)
    is_suspect[np.arange(len(items)).repeat(counts)[differs]] = True
    return np.flatnonzero(is_suspect)


def is_outdated(run: Run, images: ImageStore) -> bool:
    """Whether a finished run would have to ask again about the images as they are now."""
    was_complete = run.is_complete
    mark_changed_images(run, images)
    return was_complete and not run.is_complete


def check_images_are_there(run: Run, items: Items) -> None:
    images = ImageStore(run.manifest.image_root)
    if missing := next((ref for item in items for ref in item.images if images.stamp(ref) is None), None):
        raise SetupError(
            "This run's images were in memory. To carry it on, call `run` with the same table."
            if missing.table == ""
            else f"The image {images.path(missing)} is missing. If the images have moved, name their folder "
            "with --images."
        )
