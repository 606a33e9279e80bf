import csv
import json
import zipfile
from dataclasses import replace

import pyarrow.parquet
import pytest
from python_calamine import CalamineWorkbook

from asyncbench.config.spec import RunSpec
from asyncbench.core.errors import SetupError
from asyncbench.core.messages import Failure
from asyncbench.core.run_data import Answer, Asking
from asyncbench.reports.export import export
from asyncbench.store.manifest import Manifest
from tests.reports.samples import asked, rated, replying

SUFFIXES = [".csv", ".xlsx", ".jsonl", ".parquet"]
FORMULAS = ["=1+1", "+A1", "-A1+2", "@SUM(A1)", "\t=1+1", "{=1+1}", "http://example.org", "<r>&<f>1</f></r>"]


def read(path):
    if path.suffix == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))
    if path.suffix == ".xlsx":
        header, *rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
        return [dict(zip(header, row, strict=True)) for row in rows]
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_bytes().splitlines()]
    return pyarrow.parquet.read_table(path).to_pylist()


def exported(run_data, path, **options):
    export(run_data, to=path, **options)
    return read(path)


def with_columns(**columns):
    run_data = rated("m", count=len(next(iter(columns.values()))))
    items = [
        replace(item, fields={name: values[place] for name, values in reversed(columns.items())})
        for place, item in enumerate(run_data.items)
    ]
    return replace(run_data, items=items, benchmark=replace(run_data.benchmark, columns=tuple(columns)))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_users_rows_and_columns_come_first_and_as_typed(tmp_path, suffix):
    run_data = with_columns(id=["007", "123"], note=['猫, "b"\nc', "é"])
    rows = exported(replying(run_data, ["Score: 7.5", "no idea"]), tmp_path / f"out{suffix}")
    assert list(rows[0]) == ["id", "note", "prediction", "status", "reply", "cost_usd"]
    assert [(row["id"], row["note"], row["status"], row["reply"]) for row in rows] == [
        ("007", '猫, "b"\nc', "scored", "Score: 7.5"),
        ("123", "é", "unparsed", "no idea"),
    ]
    assert float(rows[0]["prediction"]) == 7.5
    assert rows[1]["prediction"] in ("", None)
    assert rows[0]["cost_usd"] in ("", None)


def test_a_users_column_is_never_overwritten(tmp_path):
    run_data = with_columns(status=["mine"], asyncbench_status=["mine too"])
    result = export(run_data, to=tmp_path / "out.csv")
    [row] = read(tmp_path / "out.csv")
    assert (row["status"], row["asyncbench_status"]) == ("mine", "mine too")
    assert row["asyncbench_asyncbench_status"] == "scored"
    assert [warning.code for warning in result.warnings] == ["column_renamed"]


def test_numbers_become_numbers_in_xlsx_only_where_nothing_is_lost(tmp_path):
    typed = ["4.20", "-3", "NA", "1e5", "+49", "1,234", "0.1234567890123456789", 2**60, True]
    run_data = replying(with_columns(value=typed), ["7"])
    rows = exported(run_data, tmp_path / "out.xlsx")
    assert [row["value"] for row in rows] == [4.2, -3, *typed[2:7], str(2**60), True]
    assert rows[0]["reply"] == "7"


def test_decimal_commas_become_numbers_where_the_truths_have_them(tmp_path):
    truths = [item.truth for item in rated("m", count=2).items]
    run_data = with_columns(score=[str(truth).replace(".", ",") for truth in truths], lot=["1.234", "0,5"])
    rows = exported(run_data, tmp_path / "out.xlsx")
    assert [row["score"] for row in rows] == truths
    assert [row["lot"] for row in rows] == ["1.234", 0.5]


def test_no_text_becomes_a_formula_or_link_in_xlsx(tmp_path):
    run_data = replying(with_columns(**{"=head": FORMULAS}), FORMULAS)
    rows = exported(run_data, tmp_path / "out.xlsx")
    assert [row["reply"] for row in rows] == [row["=head"] for row in rows] == FORMULAS
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"<hyperlink" not in sheet


def test_csv_disarms_formulas_and_leaves_negative_numbers(tmp_path):
    texts = [*FORMULAS[:5], "-2", "-0.5", "-1,5", "-1e-3"]
    rows = exported(replying(with_columns(**{"=head": texts}), texts), tmp_path / "out.csv")
    expected = [f"'{text}" for text in texts[:5]] + texts[5:]
    assert [row["reply"] for row in rows] == [row["'=head"] for row in rows] == expected
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_xlsx_survives_control_characters_and_says_what_it_cut(tmp_path):
    run_data = replying(rated("m", count=2), ["a\x00\x1b[2Jb", "start" + "😀" * 20_000 + "end"])
    result = export(run_data, to=tmp_path / "out.xlsx")
    first, second = (row["reply"] for row in read(tmp_path / "out.xlsx"))
    assert first == "a\x00\x1b[2Jb"
    assert second.startswith("start😀")
    assert second.endswith("😀end")
    assert len(second.encode("utf-16-le")) <= 2 * 32_767
    assert [warning.code for warning in result.warnings] == ["cells_cut"]


def test_parquet_keeps_types_and_makes_text_of_mixed_columns(tmp_path):
    run_data = with_columns(whole=[1, None], real=[1, 2.5], mixed=[1, "x"], nested=[[1], {"a": 2}], flag=[True, False])
    rows = exported(run_data, tmp_path / "out.parquet")
    assert [list(row.values())[:5] for row in rows] == [
        [1, 1.0, "1", "[1]", True],
        [None, 2.5, "x", '{"a":2}', False],
    ]


def test_repeats_and_rotations_keep_one_row_and_every_reply(tmp_path):
    run_data = asked("m", count=1)
    answers = [
        Answer(text=f"{'ACB'[rotation]}{'.' * repeat}", repeat=repeat, variant=rotation, cost_usd=0.25)
        for repeat in range(2)
        for rotation in range(3)
    ]
    run_data = replace(run_data, answers={"0.png": answers}, repeats=2, asking=Asking(rotate_options=True))
    [row] = exported(run_data, tmp_path / "out.jsonl")
    assert (row["prediction"], row["cost_usd"]) == ("A", 1.5)
    assert {name: text for name, text in row.items() if name.startswith("reply")} == {
        "reply": "A",
        "reply_rotation1": "C",
        "reply_rotation2": "B",
        "reply_repeat2": "A.",
        "reply_repeat2_rotation1": "C.",
        "reply_repeat2_rotation2": "B.",
    }


def test_a_failure_is_a_row_but_never_a_reply(tmp_path):
    failure = Failure(kind="lasting", cause="bad_image", message="Damaged.")
    run_data = replace(rated("m", count=2), answers={}, failures={"0.png": failure})
    rows = exported(run_data, tmp_path / "out.jsonl")
    assert [(row["status"], row["reply"], row["cost_usd"], row["error"]) for row in rows] == [
        ("failed", None, None, "bad_image: Damaged."),
        ("pending", None, None, None),
    ]


def test_calibration_reaches_rows_without_a_truth(tmp_path):
    run_data = rated("m", subsets=("all",))
    truths = [item.truth for item in run_data.items]
    run_data = replying(run_data, [f"{truth / 2:.3f}" for truth in truths])
    run_data.items[0] = replace(run_data.items[0], truth=None)
    result = export(run_data, to=tmp_path / "out.jsonl", calibrate=True)
    assert read(tmp_path / "out.jsonl")[0]["calibrated"] == pytest.approx(truths[0], abs=0.3)
    assert result.calibration["all"].cross_validated_mae < result.calibration["all"].baseline_mae / 4


def test_a_subset_with_too_few_truths_is_named_and_left_uncalibrated(tmp_path):
    run_data = rated("m")
    items = [replace(item, truth=None) if item.subset == "bright" else item for item in run_data.items]
    [warning] = export(replace(run_data, items=items), to=tmp_path / "out.jsonl", calibrate=True).warnings
    assert (warning.code, "bright" in warning.message) == ("not_calibrated", True)
    assert [row["calibrated"] is None for row in read(tmp_path / "out.jsonl")[:2]] == [False, True]


def test_a_failed_export_leaves_the_earlier_file(tmp_path, monkeypatch):
    def run_out_of_space(path, header, rows):
        path.write_text("half", encoding="utf-8")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("asyncbench.reports.export.write_csv", run_out_of_space)
    (tmp_path / "out.csv").write_text("earlier", encoding="utf-8")
    with pytest.raises(SetupError, match="No space left"):
        export(rated("m"), to=tmp_path / "out.csv")
    assert [path.read_text(encoding="utf-8") for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("name", ["journal.jsonl", "photos.csv"])
def test_an_export_never_replaces_the_journal_or_the_users_table(tmp_path, name):
    run_data = replace(rated("m"), source=str(tmp_path))
    manifest = Manifest(
        id="x",
        name="m",
        spec=RunSpec(benchmark="table", provider="openai", model="m", max_tokens=9),
        source=str(tmp_path / "photos.csv"),
        options={},
        benchmark=run_data.benchmark,
        image_root=str(tmp_path),
    )
    (tmp_path / "manifest.json").write_text(manifest.model_dump_json(), encoding="utf-8")
    (tmp_path / name).write_text("precious", encoding="utf-8")
    with pytest.raises(SetupError, match="Give another name"):
        export(run_data, to=tmp_path / name)
    assert (tmp_path / name).read_text(encoding="utf-8") == "precious"


def test_an_unknown_format_names_the_known_ones(tmp_path):
    with pytest.raises(SetupError, match=r"\.csv, \.xlsx, \.jsonl or \.parquet"):
        export(rated("m"), to=tmp_path / "out.xls")
