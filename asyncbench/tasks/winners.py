"""Reading a column that says which image of each pair won."""

from collections.abc import Sequence

from asyncbench.core.errors import SetupError
from asyncbench.tables import Table, cell_text, folded, is_blank, quoted

TIE = "tie"
WINNERS = {"a": "A", "b": "B"} | dict.fromkeys(("tie", "tied", "draw", "equal", "same", "="), TIE)


def winner_column(table: Table, name: str, sides: Sequence[str]) -> list[str | None]:
    """A winner is `A`, `B` or `tie`; or it is named by one of the two `sides`' columns, or by that column's cell."""
    winners: list[str | None] = []
    for index, (row, text) in enumerate(zip(table.rows, table.texts(name), strict=True)):
        named = [letter for letter, side in zip("AB", sides, strict=False) if text in (side, cell_text(row[side]))]
        winner = WINNERS.get(folded(text)) or (named[0] if len(named) == 1 else None)
        if winner is None and not is_blank(text):
            raise SetupError(f"{table.place(index, name)}: {quoted(text)} names no winner. Write A, B or tie.")
        winners.append(winner)
    return winners
