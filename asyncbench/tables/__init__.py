"""Reading tables as people save them."""

from asyncbench.tables.frames import is_frame, table_of_frame
from asyncbench.tables.numbers import as_integer, is_blank, number_column
from asyncbench.tables.reading import SUFFIXES, read_json, read_table, read_text
from asyncbench.tables.table import (
    IMAGE_SUFFIXES,
    MAX_ROWS,
    Table,
    cell_text,
    folded,
    holds_image,
    json_value,
    names_a_picture,
    quoted,
    table_of_records,
)

__all__ = [
    "IMAGE_SUFFIXES",
    "MAX_ROWS",
    "SUFFIXES",
    "Table",
    "as_integer",
    "cell_text",
    "folded",
    "holds_image",
    "is_blank",
    "is_frame",
    "json_value",
    "names_a_picture",
    "number_column",
    "quoted",
    "read_json",
    "read_table",
    "read_text",
    "table_of_frame",
    "table_of_records",
]
