import datetime
import json

import pyarrow
import pyarrow.parquet
import pytest
import xlsxwriter

from asyncbench.core.errors import SetupError
from asyncbench.tables import number_column, read_table
from tests.data.making import write, write_workbook

RECORDS = [{"image": "é 1.png", "score": 4.5, "id": "007"}, {"image": "b.png", "score": -2, "id": "008"}]
GRID = [list(RECORDS[0]), *(list(record.values()) for record in RECORDS)]
CLEAN = "image,score,id\né 1.png,4.5,007\nb.png,-2,008\n"


def read(path, **options):
    return read_table(path, expected=("image", "score"), **options)


def scores(table, decimal=None):
    return number_column(table, table.require("score", ""), decimal=decimal, remedy="")


def content(table):
    return table.texts(table.find("image")), scores(table), table.texts(table.find("id"))


EXPECTED = (["é 1.png", "b.png"], [4.5, -2.0], ["007", "008"])
SAVED = {
    "clean.csv": CLEAN,
    "CAPITALS.CSV": CLEAN,
    "bom.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "tabs.csv": CLEAN.replace(",", "\t"),
    "german.csv": "sep=;\n" + CLEAN.replace(",", ";").replace("4.5", "4,5"),
    "quoted-comma.csv": CLEAN.replace("4.5", '"4,5"'),
    "title.csv": "Image\nA study; of beauty, 2024\n\n" + CLEAN,
    "groups.csv": "Image,Ratings,\n" + CLEAN,
    "empty-rows.csv": CLEAN.replace("\nb", "\n\n  \n,,\nb") + ",,\n",
    "names.csv": CLEAN.replace("image,score,id", " Image ,SCORE, Id"),
    "spaces.csv": CLEAN.replace(",", ", "),
    "trailing.csv": CLEAN.replace("\n", ",,\n"),
    "typographic.csv": CLEAN.replace("-2", "−2").replace("4.5", "４.５"),
    "list.json": json.dumps(RECORDS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "lines.jsonl": "\ufeff" + "\r\r".join(map(json.dumps, RECORDS)),
    "list.jsonl": json.dumps(RECORDS),
    "joined.json": "".join(map(json.dumps, RECORDS)),
    "joined-pretty.json": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "joined-commas.jsonl": "".join(f"{json.dumps(record)},\n" for record in RECORDS),
    "joined-lists.json": "".join(json.dumps([record]) for record in RECORDS),
    "keyed.json": json.dumps({r["image"]: {"score": r["score"], "id": r["id"]} for r in RECORDS}),
    "spaces.txt": CLEAN.replace("é 1.png", '"é 1.png"').replace(",", "  "),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, name):
    assert content(read(write(tmp_path / name, SAVED[name]))) == EXPECTED


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    offset = [["Our study"], [], *(["", *row] for row in GRID)]
    table = read(write_workbook(tmp_path / "t.xlsx", Notes=[["read me"]] * 9, Data=offset))
    assert content(table) == EXPECTED
    assert table.columns == ("image", "score", "id")
    assert list(table.row_numbers) == [4, 5]


def test_several_sheets_with_a_table_need_a_choice(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", Pilot=GRID[:2], Main=GRID)
    with pytest.raises(SetupError, match=r"'Pilot', 'Main'.*--sheet"):
        read(path)
    assert content(read(path, sheet="main")) == EXPECTED
    with pytest.raises(SetupError, match="no sheet 'Other'"):
        read(path, sheet="Other")


def test_a_merged_cell_holds_for_every_row_beside_it(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column(0, 0, ["image", 12, 13])
        sheet.write(0, 1, "group")
        sheet.merge_range(1, 1, 2, 1, "cats")
    assert read(tmp_path / "t.xlsx").rows == [{"image": 12, "group": "cats"}, {"image": 13, "group": "cats"}]


@pytest.mark.parametrize("stray", [" ", "a note"])
def test_a_stray_cell_far_away_changes_nothing(tmp_path, stray):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("B3", ["image", "group"])
        sheet.write_column("B4", ["a.png", "b.png"])
        sheet.merge_range("C4:C5", "cats")
        sheet.write_row("B70000", ["c.png", "dogs"])
        sheet.write("XFD1000000", stray)  # The whole rectangle would take 500 GB.
    table = read(tmp_path / "t.xlsx")
    assert [list(row.values()) for row in table.rows] == [["a.png", "cats"], ["b.png", "cats"], ["c.png", "dogs"]]
    assert list(table.row_numbers) == [4, 5, 70000]


def test_scattered_cells_are_refused_before_they_are_made_a_rectangle(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for place in range(2000):
            sheet.write(place, place, 1)
    wide = ",".join(map(str, range(2000))) + "\na.png" * 2000
    for path in ("t.xlsx", write(tmp_path / "t.csv", wide), write(tmp_path / "t.json", [{n: 1} for n in range(2000)])):
        with pytest.raises(SetupError, match="too sparse"):
            read(tmp_path / path)


HEADLESS = {
    "spaces.txt": "4.5 a.png\n-2   b.png \n",
    "mixed.txt": "4.5 a.png\r\n -2\tb.png\r\n\r\n",
    "commas.csv": "4.5,a.png\n-2,b.png",
    "german.csv": "4,5;a.png\n-2,0;b.png",
    "tabs.txt": "4.5\ta.png\n-2\tb.png",
    "lists.json": '[[4.5, "a.png"], [-2, "b.png"]]',
    "lists.jsonl": '[4.5, "a.png"]\n[-2, "b.png"]',
    "sheet.xlsx": [[4.5, "a.png"], [-2, "b.png"]],
}


@pytest.mark.parametrize("name", HEADLESS)
def test_with_no_header_columns_go_by_position_and_a_message_suggests_that(tmp_path, name):
    saved = HEADLESS[name]
    path = write(tmp_path / name, saved) if isinstance(saved, str) else write_workbook(tmp_path / name, Data=saved)
    table = read(path, header=False)
    assert (number_column(table, "1", decimal=None, remedy=""), table.texts("2")) == ([4.5, -2], ["a.png", "b.png"])
    with pytest.raises(SetupError, match="--no-header"):
        read(path).require("image", "")


def test_a_list_of_names_is_one_column_though_some_hold_spaces_or_commas(tmp_path):
    names = ["my cat.png", "b.png", "c, again.png", "d.png"]
    assert read(write(tmp_path / "t.txt", "\n".join(names)), header=False).texts("1") == names
    assert read(write(tmp_path / "t.txt", "\n".join(["image", *names]))).texts("image") == names


@pytest.mark.parametrize(
    ("saved", "rows"),
    [
        ({"a.png": 4, "b.png": None}, [{"image": "a.png", "score": 4}, {"image": "b.png", "score": None}]),
        ({"17": {"mos": 4}}, [{"image": "17", "mos": 4}]),
        ({"a.png": [{"q": 1}, {"q": 2}]}, [{"image": "a.png", "q": 1}, {"image": "a.png", "q": 2}]),
        ({"17": {"Image": "a.png"}}, [{"key": "17", "Image": "a.png"}]),
        ({"image": "a.png", "score": 4}, [{"image": "a.png", "score": 4}]),
    ],
)
def test_the_keys_of_an_object_name_the_images_unless_its_rows_do(tmp_path, saved, rows):
    assert read(write(tmp_path / "t.json", saved)).rows == rows


def test_a_message_quotes_only_the_start_of_a_cell(tmp_path):
    for saved in ("image,score\na.png," + "long " * 10_000, "image," + "long" * 10_000 + "\na.png,1"):
        with pytest.raises(SetupError, match="long") as raised:
            scores(read(write(tmp_path / "t.csv", saved)))
        assert len(str(raised.value)) < 400


def test_parquet_gives_json_values(tmp_path):
    extra = {"day": datetime.date(2024, 2, 1), "sd": float("nan")}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([r | extra for r in RECORDS]), tmp_path / "t.parquet")
    table = read(tmp_path / "t.parquet")
    assert content(table) == EXPECTED
    assert table.rows[0] == RECORDS[0] | {"day": "2024-02-01", "sd": None}


def test_an_unnamed_column_is_kept_only_if_it_has_values(tmp_path):
    assert read(write(tmp_path / "t.csv", ",image,,\nI1,a.png,,\n")).rows == [{"column 1": "I1", "image": "a.png"}]


def test_a_cell_may_be_long_and_hold_lines(tmp_path):
    reply = "think,\n" * 30_000 + "7"
    assert read(write(tmp_path / "t.csv", f'image,reply\na.png,"{reply}"\n')).rows[0]["reply"] == reply


@pytest.mark.parametrize(
    ("name", "saved", "message"),
    [
        ("t.csv", "image,score\na.png,4,5\n", "row 2 has 3 cells"),
        ("t.csv", 'image,score\na.png,1\n"b.png,2\nc.png,3\n', "row 3: a quote"),
        ("t.csv", "image,score\na.png,1\n\nb.png,good\n", "row 4, column 'score': 'good' is not a number"),
        ("t.csv", "image,score\na.png,1e999\n", "not a number"),
        ("t.csv", "image,score\na.png,1_0\n", "not a number"),
        ("t.csv", 'image,score\na.png,"4,105"\n', "row 2.*--decimal"),
        ("t.csv", "image;score\na.png;4,5\nb.png;1.234\n", "row 3.*--decimal"),
        ("t.csv", "image,score\na.png,1\nMean,1\nSD,0\n", "row 3.*summary"),
        ("t.csv", "image,score,score\na.png,1,2\n", "several columns named 'score'"),
        ("t.csv", "image,scores\na.png,1\n", "did you mean 'scores'"),
        ("t.csv", "image,score\n", "no rows"),
        ("t.csv", "", "no rows"),
        ("t.csv", CLEAN.encode("cp1252"), "not UTF-8"),
        ("t.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("t.jsonl", '{"score": 1}\n{"score": }\n', "row 2 is not valid JSON"),
        ("t.jsonl", '{"score": true}\n', "not a number"),
        ("t.json", "[1, 2]", "row 1 is not an object"),
        pytest.param("t.json", "[" * 100_000, "not valid JSON", id="deep"),
        ("t.json", '{"image": {"0": "a.png"}, "score": {"0": 1}}', "orient='records'"),
        ("t.json", '{"a.png": 1, "a.png": 2}', "key 'a.png' twice"),
        ("t.json", '{"score": 1}{"score": ', "not valid JSON"),
        ("t.csv", "image\n" + repr({"bytes": b"\xff\xd8\xff"}), "how Python prints.*Parquet"),
        ("t.parquet", "version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("t.xlsx", CLEAN, "can't be read as a workbook"),
        ("t.parquet", CLEAN, "can't be read as Parquet"),
        ("t.pdf", CLEAN, "Save it as one of"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_place_and_the_cause(tmp_path, name, saved, message):
    with pytest.raises(SetupError, match=message):
        scores(read(write(tmp_path / name, saved)))


def test_the_decimal_mark_settles_a_doubtful_number(tmp_path):
    table = read(write(tmp_path / "t.csv", 'image,score\na.png,"4,105"\n'))
    assert (scores(table, ","), scores(table, ".")) == ([4.105], [4105])
    assert scores(read(write(tmp_path / "t.csv", "image;score\na.png;4,105\n"))) == [4.105]


def test_the_usual_marks_for_a_missing_value_are_empty(tmp_path):
    assert scores(read(write(tmp_path / "t.csv", "image,score\na,\nb,NA\nc,NaN\nd,0\n"))) == [
        None,
        None,
        None,
        0,
    ]
    assert scores(read(write(tmp_path / "t.json", '[{}, {"score": NaN}, {"score": "3"}]'))) == [None, None, 3]


def test_a_file_past_the_limits_is_refused(tmp_path, monkeypatch):
    path = write(tmp_path / "t.csv", CLEAN)
    monkeypatch.setattr("asyncbench.tables.table.MAX_ROWS", 1)
    for too_long in (path, write(tmp_path / "t.jsonl", RECORDS)):
        with pytest.raises(SetupError, match="more than 1 rows"):
            read(too_long)
    monkeypatch.setattr("asyncbench.tables.table.MAX_BYTES", 10)
    with pytest.raises(SetupError, match="MB, which is the limit"):
        read(path)


def test_too_many_lines_are_refused_before_any_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr("asyncbench.tables.table.MAX_ROWS", 1000)
    (tmp_path / "t.csv").write_text('image\n"a"b\n' + "a.jpg\n" * 2000, encoding="utf-8")
    with pytest.raises(SetupError, match="more than 1,000 rows"):
        read_table(tmp_path / "t.csv")
