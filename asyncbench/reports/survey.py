"""The page on which people rate images. It works offline, and saves each rater's answers as a CSV file."""

import base64
import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from markupsafe import Markup

from asyncbench.core.errors import ImageError, SetupError
from asyncbench.core.images import ImageRef, image_format
from asyncbench.core.items import Notice, Scale, scale_text
from asyncbench.core.surveys import Card, Questionnaire, Survey
from asyncbench.images.encoding import decode, for_a_browser, image_hash
from asyncbench.images.store import ImageStore
from asyncbench.reports.saving import replacing
from asyncbench.reports.templating import environment, script_of

_MAIL_BYTES = 18_000_000
"""Mail services commonly take 25 MB, and mail makes an attachment a third larger."""
_MOST_BYTES = 200_000_000
_FOLDER_OFFER = "Add --image-folder to put the images in a folder beside a small page, or lower --limit."
_MOST_STEPS = 11


def write_survey(asked: Questionnaire, path: Path, *, source: str, image_folder: bool) -> Survey:
    folder = path.with_name(f"{path.stem}-images") if image_folder else None
    refs = list(dict.fromkeys(ref for card in (*asked.cards, *asked.practice) for ref in card.images))
    numbers = {ref: number for number, ref in enumerate(refs)}
    with replacing(path, kind=".html", sources=[source]) as draft:
        addresses = _addresses(refs, ImageStore(asked.image_root), folder)
        data = json.dumps(_data(asked, numbers)).encode()
        page = environment().get_template("survey.html")
        stream = page.stream(
            asked=asked,
            addresses=map(Markup, addresses),
            # In base64, no name is in plain sight, and no text can end the element that holds it.
            data=base64.b64encode(data).decode(),
            identity=image_hash(b"".join([data, *(image_hash(each.encode()).encode() for each in addresses)])),
            **script_of("survey.js"),
        )
        stream.dump(str(draft), encoding="utf-8")
        size_bytes = draft.stat().st_size
    message = f"The page is {size_bytes / 1e6:.0f} MB, which is too large for most mail. {_FOLDER_OFFER}"
    return Survey(
        file=str(path),
        items=len(asked.cards),
        attributes=asked.attributes,
        scale=asked.scale,
        size_bytes=size_bytes,
        image_folder=str(folder) if folder else None,
        warnings=[Notice(code="large_survey", message=message)] if size_bytes > _MAIL_BYTES else [],
    )


def _addresses(refs: list[ImageRef], store: ImageStore, folder: Path | None) -> list[str]:
    """In the page, or in a file named by its hash. Nothing is compressed again, as quality may be what is rated."""
    addresses, size_bytes = [], 0
    for ref in refs:
        try:
            data = for_a_browser(store.read(ref))
            decode(data, at_least_side=64)  # A damaged image is found now, and not by the raters.
        except ImageError as error:
            raise SetupError(f"With {ref.name}, {error}. Replace it, or name its folder with --images.") from None
        kind = image_format(data)
        if folder:
            name = f"{image_hash(data)}.{kind}"
            with replacing(folder / name, sources=()) as draft:
                draft.write_bytes(data)
            addresses.append(quote(f"{folder.name}/{name}"))
        else:
            addresses.append(f"data:image/{kind};base64,{base64.b64encode(data).decode()}")
        if (size_bytes := size_bytes + len(addresses[-1])) > _MOST_BYTES:
            raise SetupError(f"The page would be over {_MOST_BYTES // 10**6} MB, too much for a phone. {_FOLDER_OFFER}")
    return addresses


def _data(asked: Questionnaire, numbers: dict[ImageRef, int]) -> dict[str, Any]:
    def shown(card: Card) -> dict[str, Any]:
        return {"images": [numbers[ref] for ref in card.images], "text": card.text, "cells": card.cells}

    return {
        "cards": [shown(card) for card in asked.cards],
        "practice": [shown(card) for card in asked.practice],
        "attributes": asked.attributes or [None],
        "steps": asked.scale and _steps(asked.scale),
        "scale": asked.scale and scale_text(asked.scale),
    }


def _steps(scale: Scale) -> list[tuple[float, str]]:
    """Each rating with its key. A scale with more whole numbers than a row has keys is cut into tenths."""
    low, high = scale
    count = int(high - low) + 1 if low % 1 == high % 1 == 0 and 2 <= high - low < _MOST_STEPS else _MOST_STEPS
    values = [round(low + (high - low) * step / (count - 1), 0 if high - low >= 20 else 6) for step in range(count)]
    if count < _MOST_STEPS and 0 <= low < high <= 10:
        return [(value, f"{value % 10:.0f}") for value in values]
    return list(zip(values, "0123456789x" if low == 0 else "qwertyuiopx", strict=False))
