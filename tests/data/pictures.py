"""Small real images, and the tables that hold them."""

import base64
import io
import random

import pyarrow
import pyarrow.parquet
from PIL import Image


def picture(seed, kind="JPEG", side=24):
    buffer = io.BytesIO()
    Image.frombytes("RGB", (side, side), random.Random(seed).randbytes(side * side * 3)).save(buffer, kind)
    return buffer.getvalue()


def b64(data):
    return base64.b64encode(data).decode()


def parquet(rows, metadata=None, **options):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows, metadata=metadata), buffer, **options)
    return buffer.getvalue()
