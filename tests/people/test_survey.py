import asyncio
import base64
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

import asyncbench
from asyncbench.images.encoding import decode
from asyncbench.reports import survey
from tests.harness import arguments, read_table, write_table
from tests.people.rating import contents, images_in

ASKED = ("--attribute", "quality", "--html", "rate.html")
BY_GENERATOR = ("--group-column", "generator")


def test_the_sample_is_seeded_and_drawn_within_each_group(cli, generated):
    def drawn(*flags):
        assert cli("survey", generated, *ASKED, *BY_GENERATOR, *flags).code == 0
        return images_in("rate.html")

    sample = drawn("--limit", 6)
    assert Counter(image.split("/")[1] for image in sample) == {"glossy": 6, "plain": 6}
    assert not {card["cells"]["image"] for card in contents("rate.html")["practice"]} & set(sample)
    assert drawn("--limit", 6) == sample != drawn("--limit", 6, "--seed", 1)
    assert set(sample) < set(drawn("--limit", 7))


def test_the_page_names_no_file_or_group_and_holds_each_images_own_bytes(cli, generated):
    Image.effect_noise((32, 32), 60).save("out/plain/photo.jpg", quality=30)
    Image.new("L", (8, 8), 77).save("out/plain/scan.tiff")
    assert cli("survey", "out", *ASKED, "--json").json["items"] == 42
    page = Path("rate.html").read_text(encoding="utf-8")
    assert base64.b64encode(Path("out/plain/photo.jpg").read_bytes()).decode() in page
    assert not [word for word in ("glossy", "photo.jpg", "scan", "image/tiff") if word in page]
    pngs = [base64.b64decode(part.partition('"')[0]) for part in page.split("data:image/png;base64,")[1:]]
    assert (77, 77, 77) in [decode(png).getpixel((0, 0)) for png in pngs]


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif"])
def test_raters_get_the_picture_as_it_is_viewed_and_none_of_its_metadata(cli, home, suffix, orientation):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: orientation, ExifTags.Base.Artist: "SECRET"})
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "SECRET"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    (original := home / f"photos/one.{suffix}").parent.mkdir()
    Image.effect_noise((40, 24), 60).convert("RGB").save(original, exif=exif, icc_profile=profile)
    assert b"SECRET" in original.read_bytes()

    assert cli("survey", "photos", *ASKED, "--image-folder").code == 0
    (shown,) = Path("rate-images").iterdir()
    assert b"SECRET" not in shown.read_bytes()
    assert decode(shown.read_bytes()) == decode(original.read_bytes())
    if suffix == "jpg":
        assert shown.suffix == ".jpeg"
        assert Image.open(shown).info.get("icc_profile") == (profile if orientation == 6 else None)


def test_the_printed_survey_collects_the_ratings_that_the_leaders_lack(cli, home):
    random = np.random.default_rng(0)
    rows = []
    for name, mean in {"a": 0.4, "b": 0, **dict.fromkeys("cdefgh", -9)}.items():
        truths = random.normal(size=30)
        scores = [*(truths - truths.mean() + mean + 20), *[""] * 170]
        rows += [
            {"image": f"{name}/{n}.png", "by": name, "prediction": n % 5, "score": s} for n, s in enumerate(scores)
        ]
    found = cli("rank", write_table(home / "t.csv", rows), "--group-column", "by", "--random-sample", "--json").json
    first, second, *rest = (group["more_ratings"] for group in found["groups"])
    assert (first + second, rest) == (found["more_ratings"], [0] * 6)
    assert first > 10 and f"--limit {first} " in found["survey_command"]


def rate(images, name):
    """People far prefer `plain`."""
    Path("ratings").mkdir(exist_ok=True)
    rows = [{"image": image, "quality": 1 + 3 * ("plain" in image) + n % 2} for n, image in enumerate(images)]
    write_table(Path("ratings", f"{name}.csv"), [row | {"rater": "ann"} for row in rows])


@pytest.mark.parametrize("kind", ["table", "run", "a run a group"])
def test_a_surveys_sample_is_known_to_be_random_and_another_is_not(generated, kind):
    rows = [row | {"prediction": 3} for row in read_table(generated)]
    sources, groups = [write_table(generated, rows)], {"group_column": "generator"}
    if kind != "table":
        names = ["out"] if kind == "run" else ["out/plain", "out/glossy"]
        runs = (asyncbench.run(name, model=lambda _: 3, attribute="quality", out=f"runs/{name}") for name in names)
        sources, groups = [asyncio.run(run).run for run in runs], {"group_column": "folder"} if kind == "run" else {}

    def surveyed(**options):
        for source in sources:
            asyncbench.survey(source, html="rate.html", attribute="quality", scale=(1, 5), **groups, **options)
            yield from (f"{Path(source).name}/" * (kind == "a run a group") + each for each in images_in("rate.html"))

    rate(list(surveyed(limit=6)), "first")
    assert asyncbench.rank(sources, truths="ratings", **groups).decided
    if kind != "a run a group":
        rate(list(surveyed(limit=2, unrated=True, truths="ratings")), "second")
        assert asyncbench.rank(sources, truths="ratings", **groups).decided
        Path("ratings/second.csv").unlink()
    rate(list(surveyed(limit=6, seed=1)), "first")
    other = asyncbench.rank(sources, truths="ratings", **groups)
    assert (other.decided, other.warnings[0].code) == (False, "sample_unchecked")
    assert "--unrated" not in (other.survey_command or "")


def test_a_large_page_offers_a_folder(cli, generated, monkeypatch):
    monkeypatch.setattr(survey, "_MAIL_BYTES", 1000)
    assert "--image-folder" in cli("survey", "out", *ASKED, "--json").warnings["large_survey"]
    monkeypatch.setattr(survey, "_MOST_BYTES", 3000)
    assert "--image-folder" in cli("survey", "out", *ASKED).err
    assert cli("survey", "out", *ASKED, "--image-folder", "--json").json["image_folder"] == "rate-images"
    copies = {file.read_bytes() for file in Path("rate-images").iterdir()}
    assert copies == {file.read_bytes() for file in Path("out").glob("*/*")}


def test_a_survey_of_a_run_asks_what_the_run_asked(cli, server, generated):
    asked = ("--attribute", "quality", "--attribute", "fit", "--prompt", "Made from: {caption}", "--limit", 4)
    server.answer = lambda _: '{"quality": 1, "fit": 2}'
    cli("run", generated, "--provider", "openai", "--base-url", server.url(), *asked, "--out", "run")
    written = asyncbench.survey("run", html="rate.html")
    assert (written.items, written.attributes, written.scale) == (4, ["quality", "fit"], (1, 5))
    assert all(card["text"].startswith("Made from: scene") for card in contents("rate.html")["cards"])


def test_without_an_attribute_people_get_the_models_own_question(cli, server, photos):
    cli("run", *arguments(photos, server, "--limit", 2))
    assert cli("survey", "run", "--html", "rate.html", "--json").json["scale"] == [0, 100]
    page = contents("rate.html")
    assert "how bright" in page["cards"][0]["text"]
    assert [value for value, _ in page["steps"]] == list(range(0, 101, 10))


def test_rated_images_are_left_out_when_asked_and_repeated_rows_are_shown_once(cli, generated):
    rows = [row | {"quality": "3" * (number < 30)} for number, row in enumerate(read_table(generated))]
    write_table(generated, rows * 2)
    assert cli("survey", generated, *ASKED, "--json").json["items"] == 40
    assert "--scale" in cli("survey", generated, *ASKED, "--unrated").err
    cli("survey", generated, *ASKED, "--unrated", "--scale", 1, 7)
    assert sorted(images_in("rate.html")) == sorted(row["image"] for row in rows[30:])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (ASKED[2:], "--attribute beauty"),
        ((*ASKED, "--group-column", "maker"), "no column 'maker'"),
        ((*ASKED, *BY_GENERATOR, "--prompt", "By {generator}"), "would show raters the group"),
        ((*ASKED[:3], "generated.csv"), "Cannot write"),
        (ASKED, "With out/plain/00.png, the image is damaged"),
    ],
)
def test_a_survey_that_would_waste_peoples_time_is_refused(cli, generated, flags, cause):
    Path("out/plain/00.png").write_bytes(Path("out/plain/00.png").read_bytes()[:45])
    refused = cli("survey", generated, *flags)
    assert (refused.code, cause in refused.err, Path("rate.html").exists()) == (2, True, False), refused.err


@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize(
    "command",
    [("rank", *BY_GENERATOR), ("compare", "--prediction-column", "prediction", "--prediction-column", "other")],
)
def test_an_undecided_result_prints_the_survey_of_what_is_not_rated_yet(cli, generated, command, joined):
    rows = [
        row | {"other": n % 5, "beauty": f"{1 + n * 5 % 7}" * (n < 14)} for n, row in enumerate(read_table(generated))
    ]
    write_table(generated, rows)
    flags = ("--truth-column", "beauty")
    if joined:
        flags = ("--truths", write_table(Path("t.csv"), [{k: row[k] for k in ("image", "beauty")} for row in rows]))
        write_table(generated, [row | {"beauty": ""} for row in rows])
    printed = cli(*command, generated, *flags).out
    words = shlex.split(next(line for line in printed.splitlines() if "asyncbench survey" in line))
    written = cli(*words[1:], "--json").json
    assert (written["attributes"], written["scale"]) == (["beauty"], [1, 7])
    assert set() < set(images_in("survey.html")) <= {row["image"] for row in rows[14:]}

    answers = [{"rater": "ann", "image": image, "beauty": 4} for image in images_in("survey.html")]
    more = ("--truths", write_table(Path("ann.csv"), answers), *(() if joined else ("--truths", generated)))
    assert cli("score", generated, *flags, *more, "--json").json["overall"]["srcc"]["n"] == 14 + len(answers)
