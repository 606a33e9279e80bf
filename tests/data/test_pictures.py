"""Picture files: which ones a folder holds, and the colours that are sent."""

import io
import struct
from pathlib import Path

import pytest
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from asyncbench.core.errors import ImageError, SetupError
from asyncbench.datasets.image_files import ImageFinder, PathFinder, list_pictures, normalised
from asyncbench.images.encoding import ImagePolicy, decode, measure, prepare
from asyncbench.images.metadata import plain_jpeg_size
from tests.data.making import touch

RED, GREEN, WHITE = (255, 0, 0), (0, 255, 0), (255, 255, 255)


def swapped_profile():
    """sRGB with its red and green exchanged, so that a viewer shows stored red as green."""
    data = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    data = data.replace("sRGB".encode("utf-16-be"), "sGRB".encode("utf-16-be"))
    return data.replace(b"rXYZ", b"....").replace(b"gXYZ", b"rXYZ").replace(b"....", b"gXYZ")


def cmyk_profile():
    """A press on which every ink but black comes out as pure red."""
    identity = bytes(range(256))
    matrix = struct.pack(">9i", *(65536 * (place % 4 == 0) for place in range(9)))
    white, black, red = bytes([255, 128, 128]), bytes([0, 128, 128]), bytes([138, 128 + 81, 128 + 70])  # In Lab.
    corners = white + black + (red + black) * 7
    table = b"mft1\0\0\0\0" + bytes([4, 3, 2, 0]) + matrix + identity * 4 + corners + identity * 3
    header = struct.pack(">I4xI4s4s4s12x4s", 144 + len(table), 0x02100000, b"prtr", b"CMYK", b"Lab ", b"acsp")
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


def saved(mode, colour, kind, **options):
    buffer = io.BytesIO()
    Image.new(mode, (32, 32), colour).save(buffer, kind, **options)
    return buffer.getvalue()


def sent(data, **policy):
    return Image.open(io.BytesIO(prepare(data, ImagePolicy(**policy)).data))


@pytest.mark.parametrize(
    ("data", "policy", "expected"),
    [
        (saved("CMYK", (255, 0, 0, 0), "JPEG", icc_profile=cmyk_profile()), {}, RED),
        (saved("CMYK", (255, 0, 0, 0), "JPEG"), {}, (0, 255, 255)),
        (saved("RGB", RED, "TIFF", icc_profile=swapped_profile()), {}, GREEN),
        (saved("RGB", RED, "JPEG", icc_profile=swapped_profile()), {"max_side": 8}, GREEN),
        (saved("P", RED, "PNG", icc_profile=swapped_profile()), {"max_side": 8}, GREEN),
        (saved("RGBA", (*RED, 128), "PNG", icc_profile=swapped_profile()), {"max_side": 8}, (127, 255, 127)),
        (saved("RGB", RED, "TIFF", icc_profile=b"damaged"), {}, RED),
        (saved("RGB", RED, "TIFF", icc_profile=cmyk_profile()), {}, RED),
    ],
    ids=["cmyk", "cmyk-bare", "converted", "shrunk", "palette", "alpha", "damaged", "unfitting"],
)
def test_a_converted_or_shrunk_image_keeps_the_look_that_its_profile_gives_it(data, policy, expected):
    picture = sent(data, **policy)
    assert picture.getpixel((4, 4)) == pytest.approx(expected, abs=12)
    assert "icc_profile" not in picture.info


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_every_model_sees_a_profile_applied(kind):
    data = saved("RGB", RED, kind, icc_profile=swapped_profile())
    assert sent(data).getpixel((4, 4)) == decode(data).getpixel((4, 4)) == pytest.approx(GREEN, abs=12)


def test_a_profile_that_means_srgb_needs_no_conversion_whatever_its_name():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    data = saved(
        "RGB", RED, "JPEG", icc_profile=profile.replace("sRGB".encode("utf-16-be"), "mine".encode("utf-16-be"))
    )
    assert prepare(data, ImagePolicy()).data == saved("RGB", RED, "JPEG")


def test_a_converted_jpeg_that_is_too_large_as_a_png_may_stay_a_jpeg():
    buffer = io.BytesIO()
    Image.effect_noise((200, 200), 30).convert("RGB").save(buffer, "JPEG", icc_profile=swapped_profile())
    with pytest.raises(ImageError, match="--jpeg-quality"):
        sent(buffer.getvalue(), limit_bytes=40_000)
    assert sent(buffer.getvalue(), limit_bytes=40_000, jpeg_quality=80).format == "JPEG"


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (saved("RGBA", (0, 0, 0, 0), "PNG"), WHITE),
        (saved("RGBA", (0, 0, 0, 128), "WEBP"), (127, 127, 127)),
        (saved("LA", (0, 0), "PNG"), WHITE),
        (saved("P", 0, "GIF", transparency=0), WHITE),
        (saved("RGB", RED, "PNG", transparency=RED), WHITE),
    ],
    ids=["png", "webp", "grey", "gif", "one-colour"],
)
@pytest.mark.parametrize("policy", [{}, {"max_side": 8, "jpeg_quality": 90}], ids=["whole", "shrunk"])
def test_a_server_that_drops_alpha_sees_what_a_function_sees(data, expected, policy):
    picture = sent(data, **policy)
    assert not picture.has_transparency_data
    assert picture.convert("RGB").getpixel((4, 4)) == decode(data).getpixel((4, 4)) == expected


def test_an_alpha_channel_that_hides_nothing_needs_no_conversion():
    data = saved("RGBA", (*RED, 255), "PNG")
    assert prepare(data, ImagePolicy()).data == data


def with_metadata(kind, **options):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[ExifTags.Base.Artist] = "SECRET"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "SECRET"
    text.add_text("parameters", "SECRET")
    buffer = io.BytesIO()
    picture = Image.effect_noise((48, 32), 60).convert("RGB")
    picture.save(buffer, kind, exif=exif, xmp=b"<x>SECRET</x>", comment="SECRET", pnginfo=text, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (with_metadata("JPEG"), "JPEG"),
        (with_metadata("JPEG", progressive=True), "JPEG"),
        (with_metadata("JPEG", keep_rgb=True), "JPEG"),
        (with_metadata("JPEG") + with_metadata("JPEG"), "JPEG"),
        (with_metadata("JPEG").replace(b"\xff\xdb", b"\xff\xff\xff\xdb", 1), "JPEG"),
        (with_metadata("JPEG").replace(b"\xff\xdb", b"junk\xff\xdb", 1), "PNG"),
        (with_metadata("JPEG").replace(b"\xff\xdb", b"\xff\xe0\0\x0eJFXX\0\x10SECRET\xff\xdb", 1), "JPEG"),
        (b"\xff\xfe\0\x08SECRET\xff\xda".join(with_metadata("JPEG", progressive=True).rsplit(b"\xff\xda", 1)), "PNG"),
        (with_metadata("PNG") + b"SECRET", "PNG"),
        (with_metadata("WEBP"), "WEBP"),
        (with_metadata("WEBP", lossless=True), "WEBP"),
        (with_metadata("GIF"), "PNG"),
        (with_metadata("TIFF", description="SECRET"), "PNG"),
    ],
    ids=[
        *("jpeg", "progressive", "rgb", "two-pictures", "padded", "junk", "thumbnail", "between-scans"),
        *("png", "webp", "lossless", "gif", "tiff"),
    ],
)
def test_metadata_is_removed_without_touching_the_pixels(data, kind):
    assert b"SECRET" in data
    picture = sent(data)
    assert (picture.format, picture.tobytes()) == (kind, decode(data).tobytes())
    for policy in (ImagePolicy(), ImagePolicy(max_side=8), ImagePolicy(max_side=8, jpeg_quality=90)):
        assert b"SECRET" not in prepare(data, policy).data


@pytest.mark.parametrize("padding", [b"", b"\xff"])
@pytest.mark.parametrize("trailer", [b"", b"\xff\xd9", b"!\xff\xd9"])
def test_a_jpeg_is_sent_up_to_its_first_end(padding, trailer):
    buffer = io.BytesIO()
    Image.new("RGB", (8, 8)).save(buffer, "JPEG")
    picture = buffer.getvalue()[:-2] + padding + b"\xff\xd9"
    assert prepare(picture + trailer, ImagePolicy()).data == picture


@pytest.mark.parametrize(
    ("mode", "saving", "size"),
    [
        ("RGB", {}, (300, 8)),
        ("L", {"progressive": True, "comment": "a"}, (300, 8)),
        ("CMYK", {}, None),
        ("RGB", {"icc_profile": swapped_profile()}, None),
        ("RGB", {"exif": Image.Exif().tobytes()}, None),
    ],
)
def test_only_a_plain_jpeg_is_measured_without_a_decoder(mode, saving, size):
    buffer = io.BytesIO()
    Image.new(mode, (300, 8)).save(buffer, "JPEG", **saving)
    assert plain_jpeg_size(buffer.getvalue()) == size
    assert plain_jpeg_size(buffer.getvalue()[:100]) is None


def test_a_phones_heic_is_sent_upright_and_in_its_profiles_colours():
    # 64 by 32 pixels, red beside blue, with `swapped_profile`, to be turned clockwise. The decoder can't write one.
    data = Path(__file__).with_name("turned.heic").read_bytes()
    picture = sent(data)
    assert (picture.format, picture.size) == ("PNG", (32, 64))
    assert measure(io.BytesIO(data), ImagePolicy())[:2] == (32, 64)
    assert [*picture.getpixel((16, 8)), *picture.getpixel((16, 56))] == pytest.approx([*GREEN, 0, 0, 255], abs=12)
    with pytest.raises(ImageError, match="damaged"):
        sent(data[:-40])


def test_a_folders_pictures_are_listed_and_those_that_cannot_be_opened_are_counted(tmp_path):
    touch(tmp_path, "b.HEIC", "trip/a.jpg", "trip/a.CR3", "b.cr3", "c.jxl", "notes.txt", ".thumbs/a.jpg", "._c.psd")
    paths, (notice,) = list_pictures(tmp_path)
    assert paths == ["b.HEIC", "trip/a.jpg"]
    assert notice.code == "files_skipped" and "2 .cr3, 1 .jxl" in notice.message
    (tmp_path / "trip/a.jpg").unlink()
    with pytest.raises(SetupError, match=r"only pictures .* \(1 .cr3\)"):
        list_pictures(tmp_path / "trip")


def test_a_cell_that_is_no_path_is_cut_short_before_any_search(tmp_path):
    touch(tmp_path, "a.jpg")
    cells = list(map(normalised, ["/9j" + "/abc" * 100_000, "/x" + "y" * 500 + "/a.jpg"]))
    names, paths = zip(*map(PathFinder(cells, tmp_path).name_and_path, cells), strict=True)
    assert len(names[0]) < 100 and names[1] == "a.jpg"
    finder = ImageFinder(tmp_path)
    assert (finder.fits(paths[0]), finder.nearest(paths[0])) == ([], ["a.jpg"])
