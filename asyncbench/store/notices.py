"""What a journal has to tell the user, beyond its sums."""

from collections.abc import Iterator

from asyncbench.core.items import Notice
from asyncbench.store.ledger import Ledger


def ledger_notices(ledger: Ledger) -> Iterator[Notice]:
    if lines := ledger.damaged_lines:
        yield Notice(
            code="journal_damaged",
            message=f"{len(lines)} of the journal's lines are damaged, the first being line {lines[0]}. The rest "
            "are kept. A reply that was lost is asked again on resuming, and its cost counts as unconfirmed.",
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
