"""Small files for these tests. Loading never opens an image, so empty files stand in for them."""

import json

import xlsxwriter

from asyncbench.config.options import LoadOptions
from asyncbench.core.run_data import Asking
from asyncbench.datasets.loading import load_dataset
from asyncbench.tasks.prompt_builder import PromptBuilder

PROMPT = "Rate this from 0 to 10."


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = "\n".join(map(json.dumps, content)) if path.suffix == ".jsonl" else json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def load(benchmark, stored=None, **options):
    return load_dataset(str(benchmark), LoadOptions(**options), shots=stored)


def rate(path, **options):
    return load(path, **{"prompt": PROMPT} | options)


def ideal_answer(item, benchmark, levels=None):
    return PromptBuilder(benchmark, Asking(levels=levels)).ideal_reply(item, 0)


def keys(dataset):
    return [item.key for item in dataset.items]


def notices(dataset):
    return {notice.code: notice.message for notice in dataset.benchmark.notices}
