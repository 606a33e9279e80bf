"""What a journal has to tell the user, beyond its sums."""

from collections.abc import Iterator

from asyncbench.core.items import Notice
from asyncbench.store.ledger import Ledger
from asyncbench.store.records import Stopped


def ledger_notices(ledger: Ledger) -> Iterator[Notice]:
    if damage := " ".join(_damage(ledger)):
        yield Notice(code="journal_damaged", message=damage)
    if isinstance(stop := ledger.last_event, Stopped) and stop.over_budget_usd:
        yield Notice(
            code="over_budget",
            message=f"The budget was passed by ${stop.over_budget_usd:.4g}, because the service billed more than was "
            "reserved for requests that were already in flight. Check its prices, and the model that answers.",
        )
    if len(ledger.models) > 1:
        models = ", ".join(f"{model} ({replies})" for model, replies in ledger.models.items())
        yield Notice(
            code="model_changed",
            message=f"More than one model answered: {models}. The scores mix them. Name a dated snapshot in --model.",
        )
    if ledger.replies_without_usage and ledger.unconfirmed_usd is not None:
        yield Notice(
            code="usage_missing",
            message=f"{ledger.replies_without_usage} of the replies came with no usage, so their worst case "
            "is counted as unconfirmed.",
        )


def _damage(ledger: Ledger) -> Iterator[str]:
    if lines := ledger.damaged_lines:
        yield f"{len(lines)} of the journal's lines are damaged, the first being line {lines[0]}."
    if ledger.missing_lines > len(lines):
        yield f"{ledger.missing_lines - len(lines)} of the journal's lines are missing."
    if lines or ledger.missing_lines:
        yield "The rest are kept. A reply that was lost is asked again on resuming, and its cost counts as unconfirmed."
    if ledger.doubled_lines:
        yield f"{ledger.doubled_lines} of the journal's lines are copies of others, and are counted once."
    if ledger.stray_replies and not lines:
        yield f"{ledger.stray_replies} replies follow no request. They count as spent, but may be copies of others."


def altered_image_notices(*, shrunk: int, animated: int) -> Iterator[Notice]:
    if shrunk:
        yield Notice(
            code="images_shrunk",
            message=f"The service shrinks {shrunk} of the images before the model sees them, by its documented "
            "rule. That can hide the blur or noise being rated. See --image-detail.",
        )
    if animated:
        message = f"{animated} of the images are animated or have several pages. The model sees only the first frame."
        yield Notice(code="first_frames", message=message)
