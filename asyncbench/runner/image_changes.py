"""Noticing that an item's images are no longer those that a stored reply was about."""

from collections.abc import Sequence
from dataclasses import replace

from asyncbench.core.errors import ImageError
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Item
from asyncbench.images.store import ImageStore
from asyncbench.store.ledger import Ledger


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


def mark_changed_images(items: list[Item], ledger: Ledger, images: ImageStore) -> bool:
    """Note the hash of each item's images that have changed. Returns whether any item was marked anew."""
    any_marked = False
    for place, item in enumerate(items):
        answers = ledger.answers.get(item.key)
        if not answers or (stamp := joint_stamp(item.images, images)) is None:
            continue
        if len(answers) == 1 and answers[0].image_stamp == stamp and item.image_hash is None:
            continue  # The usual case.
        current = next((a.image_hash for a in answers if a.image_stamp == stamp), None) or current_hash(item, images)
        if (marked := None if all(a.image_hash == current for a in answers) else current) != item.image_hash:
            items[place], any_marked = replace(item, image_hash=marked), True
    return any_marked
