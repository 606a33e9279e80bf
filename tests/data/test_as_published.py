"""Tables in the layouts that people publish, from the command line to the requests and the export."""

import json
import re
from pathlib import Path

import pytest
import xlsxwriter

from asyncbench.core.errors import SetupError
from asyncbench.store.folder import RunFolder
from asyncbench.store.run import Run
from tests.data.making import load, rate, touch, write
from tests.data.pictures import b64, parquet, picture

ASK = ("--prompt", "Rate it from 0 to 100.")
BY_POSITION = ("--no-header", "--image-column", 2, "--truth-column", 1)
PICTURES = {"a.jpg": picture(1), "b.jpg": picture(2)}
A, B = map(b64, PICTURES.values())

RATINGS = {
    "no-header.txt": ("4.5 a.jpg\n2 b.jpg\n", *BY_POSITION),
    "no-header.csv": ("4.5,a.jpg\n2,b.jpg\n", *BY_POSITION),
    "joined.json": ('{"image": "a.jpg", "score": 4.5}{"image": "b.jpg", "score": 2}',),
    "keyed.json": ({"a.jpg": {"score": 4.5, "sd": 1}, "b.jpg": {"score": 2, "sd": 1}},),
    "numbers.json": ({"a.jpg": 4.5, "b.jpg": 2},),
    "inside.parquet": (parquet([{"image": {"bytes": picture(n)}, "score": s} for n, s in ((1, 4.5), (2, 2))]),),
}


def questions(column, *answers):
    rows = zip(PICTURES, ("Sharp?", "Dark?"), (["Low", "Fair", "High"], ["Yes", "No"]), answers, strict=True)
    return [dict(zip(("image", "question", column, "answer"), row, strict=True)) for row in rows]


QUESTIONS = {
    "texts.json": (questions("candidates", "High", "Yes"),),
    "from-0.jsonl": (questions("choices", 2, 0),),
    "from-1.parquet": (parquet(questions("options", 3, 1)),),
    "named.json": (questions("picks", "C", "A"), "--options-column", "picks"),
    "pandas.csv": (
        "image,question,options,answer\na.jpg,Sharp?,\"['Low', 'Fair', 'High']\",2.0\nb.jpg,Dark?,['Yes' 'No'],0.0",
    ),
    "numbered.csv": (
        "image,question,option0,option1,option2,answer\na.jpg,Sharp?,Low,Fair,High,C\nb.jpg,Dark?,Yes,No,N/A,A",
    ),
    "inside.tsv": (f"question\tA\tB\tC\tanswer\timage\nSharp?\tLow\tFair\tHigh\tC\t{A}\nDark?\tYes\tNo\t\tA\t{B}",),
}


@pytest.fixture
def run(cli, server, home):
    for name, data in PICTURES.items():
        write(home / name, data)
    return lambda *given, command="run": cli(
        command, *given, "--provider", "openai", "--base-url", server.url(), "--out", "run"
    )


def items():
    return Run.read(RunFolder(Path("run"))).items


@pytest.mark.parametrize("name", RATINGS)
def test_a_table_of_ratings(run, server, home, name):
    content, *flags = RATINGS[name]
    assert run(write(home / name, content), *ASK, *flags).code == 0
    assert [item.truth for item in items()] == [4.5, 2]
    assert {asked.image for asked in server.bought} == set(PICTURES.values())


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_table_of_questions(run, server, home, name):
    content, *flags = QUESTIONS[name]
    assert run(write(home / name, content), *flags).code == 0
    assert [item.truth for item in items()] == ["C", "A"]
    assert {asked.prompt.partition("\n\n")[0]: asked.image for asked in server.bought} == {
        "Sharp?\nA. Low\nB. Fair\nC. High": picture(1),
        "Dark?\nA. Yes\nB. No": picture(2),
    }


def test_positions_that_could_count_from_0_or_1_are_asked_about(run, server, home):
    table = write(home / "t.json", questions("options", 2, 1))
    refused = run(table)
    assert (refused.code, server.asked) == (2, []) and "--answers-from 0 or --answers-from 1" in refused.err
    assert [[item.truth for item in load(table, answers_from=n).items] for n in (0, 1)] == [["C", "B"], ["B", "A"]]


def test_answers_that_are_the_texts_of_numeric_options_are_no_positions(tmp_path):
    touch(tmp_path, "a.jpg")

    def truths(*answers):
        rows = [{"image": "a.jpg", "question": f"{a}: how many?", "options": [3, 1, 2], "answer": a} for a in answers]
        return [item.truth for item in load(write(tmp_path / "t.json", rows)).items]

    assert truths("1.0", 2) == ["B", "C"]
    with pytest.raises(SetupError, match=r"row 3.*'0' is not one of the options.*--answers-from"):
        truths(1, 2, 0)


def test_a_listed_option_is_never_taken_for_padding(tmp_path):
    touch(tmp_path, "a.jpg")
    rows = [{"image": "a.jpg", "question": "Is the face sharp?", "options": ["Yes", "No", "N/A"], "answer": "A"}]
    assert load(write(tmp_path / "t.json", rows)).items[0].options == {"A": "Yes", "B": "No", "C": "N/A"}


def test_vlmevalkits_rows_share_an_image_by_its_index_and_a_hint_goes_first(run, server, home):
    rows = f"index\thint\tquestion\tA\tB\timage\n7.0\t\tSharp?\tYes\tNo\t{A}\n8.0\tLook left.\tDark?\tYes\tNo\t7"
    assert run(write(home / "t.tsv", rows)).code == 0
    assert {asked.prompt.partition("\nA.")[0]: asked.image for asked in server.bought} == {
        "Sharp?": picture(1),
        "Look left.\nDark?": picture(1),
    }
    assert items()[0].cluster == items()[1].cluster is not None


@pytest.mark.parametrize("flags", [("--scale", 0, 100), (), ("--pair", "image", "other")])
def test_captions_are_sent_as_the_instruction_only_where_that_is_meant(run, server, home, flags):
    table = write(home / "t.csv", "image,other,prompt\na.jpg,b.jpg,a heron in fog\nb.jpg,a.jpg,three green bottles")
    for command in ("plan", "run"):
        refused = run(table, *flags, command=command)
        assert (refused.code, server.asked) == (2, []) and '--prompt "{prompt}"' in refused.err
    assert run(table, *(flags or ("--scale", 1, 5)), "--prompt", "{prompt}").code == 0
    assert any("a heron in fog" in asked.prompt for asked in server.bought)


def test_a_function_is_given_captions_as_they_are(cli, run, home):
    table = write(home / "t.csv", "image,prompt\na.jpg,a heron in fog\nb.jpg,a bottle")
    write(home / "m.py", "def length(request):\n    return len(request.text)")
    result = cli("run", table, "--provider", "python", "--model", "m.py:length", "--json").json
    assert result["subsets"]["all"]["spread"]["max"] == len("a heron in fog")


@pytest.mark.parametrize("asking", [(), ("--attribute", "beauty")])
def test_a_word_in_braces_must_be_a_column_or_be_doubled(run, server, home, asking):
    table = write(home / "t.csv", "image,score\na.jpg,40")
    refused = run(table, *asking, "--prompt", "Is it {caption}? Say, from 0 to 100.")
    assert (refused.code, server.asked) == (2, []) and "{{caption}}" in refused.err
    assert run(table, *asking, "--prompt", 'From 0 to 100, as \\boxed{{scores}}, \\boxed{50} or {"a": 1}.').code == 0
    assert 'as \\boxed{scores}, \\boxed{50} or {"a": 1}.' in server.bought[0].prompt


@pytest.mark.parametrize(
    "question",
    [
        "Sharp?\nOptions: A: Yes, B: No, C: nan, D: nan",
        "Sharp?\nA. Yes\nB. No\nC. nan\nD. nan\nChoose one.",
        "Sharp?\n(A) Yes\n(B) No\n(C) NA",
        "Sharp?\nA. Yes\nB. No\nC.\nD. ",
    ],
)
def test_padding_inside_a_question_is_no_option(run, server, home, question):
    table = write(home / "t.jsonl", json.dumps({"image": "a.jpg", "question": question, "answer": "A"}))
    result = run(table, "--rotate-options", "--json").json
    assert (result["subsets"]["all"]["chance"], len(server.bought)) == (0.5, 2)
    assert not any(re.search(r"nan|NA|\b[CD][.:)]", asked.prompt) for asked in server.bought)


@pytest.mark.parametrize("row", [{"image": ["a.jpg", "b.jpg"]}, {"image": ["a.jpg", "b.jpg"], "tags": ["x", "y"]}])
def test_one_line_of_lists_is_one_item(run, server, home, row):
    assert run(write(home / "t.jsonl", json.dumps(row)), *ASK).code == 0
    assert [asked.images for asked in server.bought] == [[picture(1), picture(2)]]


def test_a_folders_videos_are_counted(run, home):
    write(home / "phone/1.JPG", picture(1))
    touch(home / "phone", "2.MOV", "3.mov", "clips/4.webm")
    assert "2 .mov, 1 .webm" in run(home / "phone", *ASK, "--json").warnings["files_skipped"]


def test_a_phones_folder_runs_whole_and_what_cannot_be_opened_is_counted(run, server, home):
    write(home / "phone/1.JPG", picture(1))
    write(home / "phone/2.HEIC", Path(__file__).with_name("turned.heic").read_bytes())
    touch(home / "phone", "3.DNG")
    said = run("phone", *ASK).err
    assert sorted(asked.turns[0][1] for asked in server.bought) == ["image/jpeg", "image/png"]
    assert said.index("files_skipped") < said.index("1 .dng") < said.index("Asking")


def test_a_workbook_with_a_stray_cell_in_its_last_corner(run, home):
    with xlsxwriter.Workbook("t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", ["image", *PICTURES])
        sheet.write("XFD1048576", "x")
    assert (run("t.xlsx", *ASK).code, [item.key for item in items()]) == (0, list(PICTURES))


@pytest.mark.parametrize(
    ("files", "name", "message"),
    [
        ({"t.parquet": parquet([{"img": picture(1)}])}, "t.parquet", "with --image-column img"),
        ({"t.parquet": parquet([{"image": picture(1)}, {"image": None}])}, "t.parquet", "row 2.*the cell is empty"),
        ({"t.csv": "image\nhttps://photos.invalid/a.jpg"}, "t.csv", "not fetched from the web"),
        ({"t.csv": "image\na.jpg", "images.zip": ""}, "t.csv", "images.zip, give it with --images"),
        ({"metadata.csv": "file_name\na.jpg", "images.tar.gz": ""}, "", "images.tar.gz, give it with --images"),
        ({"data-00000-of-00001.arrow": "", "state.json": "{}"}, "", "with to_parquet"),
    ],
)
def test_images_that_are_somewhere_else_are_refused_with_the_way_to_them(tmp_path, files, name, message):
    for file, content in files.items():
        write(tmp_path / file, content)
    with pytest.raises(SetupError, match=message):
        rate(tmp_path / name)


RATED, ANSWERED = [5.5, 2.25, 4, 6.75, 3.5, 1.5], list("BBACAB")
REFERENCE_FILES = {
    "embedded.parquet": (RATED, *ASK),
    "no-header.txt": (RATED, *ASK, *BY_POSITION),
    "joined.json": (RATED, *ASK),
    "keyed.json": (RATED, *ASK),
    "stray-cell.xlsx": (RATED, *ASK),
    "generated.csv": (RATED, "--scale", 0, 10, "--attribute", "quality"),
    "phone": ([None, None], *ASK),
    "base64.tsv": (ANSWERED,),
    "numbered-options.csv": (ANSWERED,),
    "candidates.json": (ANSWERED, "--image-column", "img_path", "--truth-column", "correct_ans"),
}


@pytest.mark.parametrize("name", REFERENCE_FILES)
def test_the_reference_files(run, server, reference_data, name):
    truths, *flags = REFERENCE_FILES[name]
    assert run(reference_data / "inputs" / name, *flags).code == 0
    assert ([item.truth for item in items()], len(server.bought)) == (truths, len(truths))


def test_the_reference_copy_of_cogips_hub_layout(run, reference_data):
    result = json.loads(run("cogip", "--data", reference_data / "inputs/cogip-hub", "--json").out)
    assert [subset["counts"]["items"] for subset in result["subsets"].values()] == [6] * 4
