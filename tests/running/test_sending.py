"""What reaches the service: the settings that it accepts, and the image as it is."""

import io
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from asyncbench.runner.requests import RequestMaker
from tests.harness import KEY, PROMPT, arguments, records, write_photos, write_table
from tests.running.test_contracts import NEUTRAL
from tests.server import Said, brightness

UNCACHED = {"prompt_cache_options": {"mode": "explicit"}}
NO_REASONING = {"temperature": 0, "reasoning_effort": "none", "max_completion_tokens": 512}
SERVED = {"temperature": 0, "max_tokens": 1024}


def settings_of(asked):
    tested_elsewhere = ("messages", "input", "contents", "model", "service_tier", *NEUTRAL)
    return {name: value for name, value in asked.body.items() if name not in tested_elsewhere}


@pytest.mark.parametrize(
    ("provider", "more", "sent"),
    [
        ("openai", [], UNCACHED | NO_REASONING),
        ("openai", ["--model", "gpt-6.1-terra"], UNCACHED | NO_REASONING),
        ("openai", ["--model", "gpt-5.5"], NO_REASONING),
        ("openai", ["--model", "gpt-6.3-astra"], UNCACHED | {"reasoning_effort": "low", "max_completion_tokens": 2048}),
        (
            "openai",
            ["--reasoning-effort", "high"],
            UNCACHED | {"reasoning_effort": "high", "max_completion_tokens": 8192},
        ),
        ("openai", ["--model", "gpt-4o"], {"temperature": 0, "max_completion_tokens": 512}),
        (
            "openai",
            ["--model", "gpt-5.5-pro"],
            {"reasoning": {"effort": "medium"}, "max_output_tokens": 8192, "store": False},
        ),
        ("azure", ["--model", "prod"], {"max_completion_tokens": 1024}),
        ("anthropic", [], {"max_tokens": 512, "thinking": {"type": "disabled"}}),
        ("anthropic", ["--reasoning-effort", "low"], {"max_tokens": 2048, "output_config": {"effort": "low"}}),
        (
            "gemini",
            ["--model", "gemini-4-neon", "--reasoning-effort", "xhigh"],
            {"generationConfig": {"maxOutputTokens": 8192, "thinkingConfig": {"thinkingLevel": "XHIGH"}}},
        ),
        ("anthropic", ["--model", "claude-haiku-4-5"], {"max_tokens": 512}),
        ("gemini", [], {"generationConfig": {"maxOutputTokens": 2048, "thinkingConfig": {"thinkingLevel": "MINIMAL"}}}),
        (
            "openrouter",
            [],
            UNCACHED | {"provider": {"require_parameters": True}, "reasoning_effort": "none", "max_tokens": 512},
        ),
        ("vllm", [], SERVED | {"chat_template_kwargs": {"enable_thinking": False}}),
        ("sglang", ["--reasoning-effort", "low"], SERVED | {"reasoning_effort": "low", "max_tokens": 2048}),
        ("vllm", ["--model", "mistralai/Pixtral-12B"], SERVED),
        (
            "ollama",
            [],
            {"options": {"temperature": 0, "num_predict": 1024}}
            | dict.fromkeys(("think", "stream", "truncate", "shift"), False),
        ),
    ],
)
def test_only_what_a_model_accepts_is_sent_and_the_run_records_it(cli, server, photos, provider, more, sent):
    result = cli("run", *arguments(photos, server, "--limit", 1, "--json", *more, provider=provider)).json
    assert settings_of(server.asked[0]) == sent
    assert (server.asked[0].prompt, result["counts"]["scored"]) == (PROMPT, 1)
    assert result["settings"]["temperature"] == sent.get("options", sent).get("temperature")


def test_azure_is_reached_at_its_own_path_with_its_own_header(cli, server, photos):
    cli("run", *arguments(photos, server, "--limit", 1, provider="azure"))
    assert (server.asked[0].path, server.asked[0].headers["api-key"]) == ("/openai/v1/chat/completions", KEY)


@pytest.mark.parametrize(
    ("provider", "more", "named"),
    [
        ("anthropic", ["--temperature", 0], "--temperature"),
        ("gemini", ["--temperature", 1], "--temperature"),
        ("openai", ["--temperature", 1, "--reasoning-effort", "low"], "--reasoning-effort none"),
        ("openai", ["--model", "gpt-6.3-astra", "--reasoning-effort", "none"], "Choose from low"),
        ("openai", ["--model", "gpt-6.3-astra", "--rating", "tokens"], "--rating tokens"),
        ("openai", ["--model", "gpt-5.1", "--reasoning-effort", "xhigh"], "Choose from none, low, medium, high."),
        ("anthropic", ["--model", "claude-opus-4-6", "--reasoning-effort", "xhigh"], "high, max."),
        ("openai", ["--model", "gpt-5.2", "--image-detail", "original"], "Choose from auto, high, low."),
        ("anthropic", ["--rating", "tokens"], "--rating text"),
        ("openai", ["--rating", "tokens", "--levels", "unipercept"], "transformers"),
        ("openai", ["--rating", "tokens", "--repeats", 2], "--repeats"),
        ("anthropic", ["--image-detail", "low"], "--image-detail"),
        ("openai", ["--processor-option", "a=1"], "--processor-option"),
        ("openai", ["--scheduler", "127.0.0.1:1"], "--scheduler"),
        ("openai", ["--rotate-options"], "--rotate-options"),
        ("openai", ["--gpu-price", 1], "--gpu-price"),
        ("vllm", ["--batch"], "--batch"),
        ("openai-compatible", [], "--model"),
        ("opnai", [], "Did you mean 'openai'"),
        ("openai", ["--concurrency", 0], "--concurrency"),
        ("openai", ["--budget", "nan"], "--budget"),
        ("openai", ["--limit", "many"], "--limit"),
        ("openai", ["--by", "colour"], "colour"),
        ("openai", ["--no-such-flag"], "--no-such-flag"),
        ("openai", ["--base-url", "localhost:8000"], "--base-url"),
    ],
)
def test_a_wrong_set_up_is_refused_before_any_request(cli, server, photos, provider, more, named):
    refused = cli("run", *arguments(photos, server, *more, provider=provider))
    assert (refused.code, refused.out, server.asked) == (2, "", [])
    assert named in refused.err
    assert not Path("run").exists()


def test_no_key_is_one_message_and_with_json_one_object(cli, server, photos, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    refused = cli("run", *arguments(photos, server, "--json"))
    assert (refused.code, len(refused.err.splitlines()), refused.json["error"]["code"]) == (2, 1, "setup")
    assert "OPENAI_API_KEY" in refused.err


def test_a_user_adds_a_service_with_a_file(cli, server, photos, monkeypatch):
    from asyncbench.config.providers import user_folder

    user_folder().mkdir(parents=True)
    file = user_folder() / "lab.toml"
    lines = f'protocol = "anthropic"\r\nbase_url = "{server.address}"\r\nkey_variables = ["LAB_KEY"]\r\n'
    file.write_text(lines + 'default_model = "lab-1"', encoding="utf-8-sig", newline="")
    monkeypatch.setenv("LAB_KEY", " lab-secret\n")
    assert cli("run", photos, "--provider", "lab", "--prompt", PROMPT, "--limit", 1).code == 0
    assert (server.asked[0].model, server.asked[0].headers["authorization"]) == ("lab-1", "Bearer lab-secret")
    file.write_text(lines + 'default_modle = "lab-1"', encoding="utf-8", newline="")
    assert "did you mean 'default_model'" in cli("run", "--provider", "lab").err


def send_one(cli, server, name, *more, provider="openai"):
    table = write_table(Path("one.csv"), [{"image": name, "score": 1}])
    return cli("run", *arguments(table, server, "--json", *more, provider=provider))


def noisy(mode, size=(40, 30)):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size[::-1], 4), dtype=np.uint8)).convert(mode)


@pytest.mark.parametrize(("name", "mode"), [("a b.jpg", "RGB"), ("猫.png", "RGB"), ("é.webp", "RGB"), ("d.gif", "1")])
def test_a_files_own_bytes_are_sent_under_their_real_type(cli, server, name, mode):
    noisy(mode).save(name)
    Path(name).rename(misnamed := name + ".jpeg")
    send_one(cli, server, misnamed)
    _, media_type, data = server.asked[0].turns[0]
    assert data == Path(misnamed).read_bytes()
    assert media_type == Image.MIME[Image.open(io.BytesIO(data)).format]


@pytest.mark.parametrize(
    ("name", "mode", "provider"),
    [
        ("a.bmp", "RGB", "openai"),
        ("a.tif", "RGBA", "anthropic"),
        ("a.jpg", "CMYK", "openai"),
        ("a.gif", "RGB", "gemini"),
    ],
)
def test_what_a_service_does_not_take_becomes_png_without_loss(cli, server, name, mode, provider):
    noisy("RGB").convert(mode).save(name)
    send_one(cli, server, name, provider=provider)
    sent = Image.open(io.BytesIO(server.asked[0].image))
    with Image.open(name) as original:
        assert (sent.format, sent.tobytes()) == ("PNG", original.convert(sent.mode).tobytes())


@pytest.mark.parametrize("name", ["deep.png", "deep.tif"])
def test_sixteen_bits_are_scaled_not_clipped(cli, server, name):
    Image.fromarray(np.full((8, 8), 0x8080, dtype=np.uint16)).save(name)
    send_one(cli, server, name)
    assert brightness(server.asked[0]) == 128 / 255


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini"])
@pytest.mark.parametrize("name", ["phone.jpg", "scan.tif", "shot.png"])
def test_exif_rotation_is_applied_for_every_provider(cli, server, provider, name):
    exif, picture = Image.Exif(), Image.new("L", (64, 32))
    exif[0x0112] = 6
    picture.paste(255, (0, 0, 32, 32))
    picture.save(name, exif=exif)
    send_one(cli, server, name, provider=provider)
    sent = Image.open(io.BytesIO(server.asked[0].image))
    assert (sent.size, sent.getexif().get(0x0112, 1)) == ((32, 64), 1)
    assert sent.getpixel((16, 8)) > 240 > 15 > sent.getpixel((16, 56))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "gif", "bmp", "tif"])
def test_a_file_that_was_cut_short_is_not_sent(cli, server, suffix):
    path = Path(f"cut.{suffix}")
    noisy("RGB", (200, 200)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    result = send_one(cli, server, path.name)
    assert (result.code, server.asked) == (3, [])
    assert "bad_image" in result.warnings["failed_items"]


def test_a_reply_about_an_image_with_its_metadata_is_not_bought_again(cli, server, monkeypatch):
    noisy("RGB").save("a.jpg", comment="Ann")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("asyncbench.images.encoding.without_metadata", lambda data, _: data)
        send_one(cli, server, "a.jpg")
    Path("a.jpg").touch()
    assert send_one(cli, server, "a.jpg").json["complete"]
    assert [b"Ann" in asked.image for asked in server.bought] == [True]


def test_fireworks_is_sent_no_webp(cli, server, monkeypatch):
    monkeypatch.setenv("FIREWORKS_API_KEY", KEY)
    noisy("RGB").save("a.webp")
    send_one(cli, server, "a.webp", provider="fireworks")
    assert server.asked[0].turns[0][1] == "image/png"


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.png", "a.tif"])
def test_animations_are_counted_and_said(cli, server, name):
    frames = [Image.new("RGB", (8, 8), colour) for colour in ("white", "black")]
    frames[0].save(name, save_all=True, append_images=frames[1:], lossless=True)
    frames[1].save("still.gif")
    table = write_table(Path("two.csv"), [{"image": name, "score": 1}, {"image": "still.gif", "score": 0}])
    for command in ("plan", "run"):
        assert cli(command, *arguments(table, server, "--json")).warnings["first_frames"].startswith("1 of the images")
    assert sorted(map(brightness, server.asked)) == [0, 1]


def test_a_shrunk_image_is_sent_as_a_jpeg_only_by_leave(cli, server):
    noisy("RGB", (400, 300)).save("large.jpg")
    noisy("RGB").save("small.png")
    table = write_table(Path("two.csv"), [{"image": "large.jpg", "score": 1}, {"image": "small.png", "score": 0}])
    sent = {}
    for quality in (None, 90, 40):
        more = ["--jpeg-quality", quality] if quality else []
        result = cli("run", *arguments(table, server, "--max-image-side", 200, "--json", *more, out=None)).json
        assert result["settings"]["jpeg_quality"] == quality
        small, sent[quality] = sorted(
            (asked.image for asked in server.asked[-2:]), key=lambda data: Image.open(io.BytesIO(data)).width
        )
        assert small == Path("small.png").read_bytes()
    assert [Image.open(io.BytesIO(data)).format for data in sent.values()] == ["PNG", "JPEG", "JPEG"]
    assert len(sent[None]) > len(sent[90]) > len(sent[40])


def test_a_pixel_bomb_is_refused_without_being_decoded(cli, server):
    Image.new("1", (17_000, 17_000)).save("bomb.png")
    assert "250 megapixels" in send_one(cli, server, "bomb.png").warnings["failed_items"]


def test_an_image_past_the_services_limit_is_shrunk_only_by_leave(cli, server):
    Image.new("RGB", (9000, 90)).save("wide.jpg")
    assert "--max-image-side" in send_one(cli, server, "wide.jpg", provider="anthropic").warnings["failed_items"]
    allowed = send_one(cli, server, "wide.jpg", "--max-image-side", 3000, provider="anthropic")
    assert [Image.open(io.BytesIO(asked.image)).size for asked in server.asked] == [(3000, 30)]
    assert allowed.json["settings"]["max_image_side"] == 3000
    assert "shrinks 1 of" in allowed.warnings["images_shrunk"]


def test_memory_is_bounded_by_bytes_in_flight(cli, server, photos, monkeypatch):
    monkeypatch.setattr("asyncbench.runner.image_loader.MAX_IMAGE_BYTES_IN_FLIGHT", 1)
    server.delay_s = 0.1
    assert cli("run", *arguments(photos, server, "--concurrency", 40, provider="vllm")).code == 0
    assert server.most_in_flight <= 9  # Those that were already being read.


@pytest.mark.parametrize(("name", "read_s", "on_the_loop"), [("a.bmp", 0, 0), ("a.jpg", 0.1, 4)])
def test_conversions_and_slow_disks_are_kept_off_the_event_loop(cli, server, monkeypatch, name, read_s, on_the_loop):
    threads, make = [], RequestMaker.try_to_make

    def slowly(*arguments, **keywords):
        time.sleep(read_s)
        prepared = make(*arguments, **keywords)
        threads.extend([threading.current_thread()] if prepared else [])
        return prepared

    monkeypatch.setattr(RequestMaker, "try_to_make", slowly)
    for number in range(6):
        Image.new("RGB", (8, 8), (number, 0, 0)).save(f"{number}{name}")
    table = write_table(Path("t.csv"), [{"image": f"{number}{name}", "score": number} for number in range(6)])
    assert cli("run", *arguments(table, server)).code == 0
    assert (len(threads), threads.count(threading.main_thread())) == (6, on_the_loop)


def test_shots_come_first_stay_the_same_and_are_never_asked(cli, server, photos, home):
    cli("run", *arguments(photos, server, "--shots", 3, provider="anthropic"))
    cli("run", *arguments(write_photos(home, 60), server, "--shots", 3, provider="anthropic"))
    examples = {str(asked.body["messages"][:-1]) for asked in server.asked}
    assert (len(examples), len(server.asked)) == (1, 57)
    assert "cache_control" in examples.pop()
    assert not {turn[2] for turn in server.asked[0].turns[:-1]} & {asked.image for asked in server.asked}


def test_a_token_rating_is_the_expected_value(cli, server, photos):
    server.answer = lambda a: Said(
        "good", logprobs={" Good": 0.8 * brightness(a), "bad": 0.8 * (1 - brightness(a)), "The": 0.2}
    )
    result = cli("run", *arguments(photos, server, "--rating", "tokens", "--json"))
    assert (server.asked[0].body["logprobs"], server.asked[0].body["top_logprobs"]) == (True, 5)
    mean = np.mean([75 * brightness(asked) for asked in server.asked])
    assert result.json["subsets"]["all"]["spread"]["mean"] == pytest.approx(mean)
    assert "token_protocol" in result.warnings


def test_a_server_that_drops_logprobs_is_noticed_at_its_first_reply(cli, server, photos):
    refused = cli("run", *arguments(photos, server, "--rating", "tokens"))
    assert (refused.code, len(server.asked), len(records("run", "reply"))) == (2, 1, 1)
    server.answer = lambda _: Said("good", logprobs={"good": 1})
    assert cli("resume", "run", "--json").json["counts"]["scored"] == 40


def test_rotations_catch_a_model_that_always_says_a(cli, server, photos):
    rows = [
        {"image": f"images/{n:04}.jpg", "question": "Blur?\nA. Low\nB. Some\nC. High", "answer": "A"} for n in range(6)
    ]
    server.answer = lambda _: "A"
    command = ("--provider", "openai", "--base-url", server.url(), "--rotate-options", "--out", "run", "--json")
    overall = cli("run", write_table(Path("questions.csv"), rows), *command).json["overall"]
    assert (len(server.asked), len({asked.prompt for asked in server.asked})) == (18, 3)
    assert (overall["accuracy"]["value"], overall["accuracy_all_rotations"]["value"]) == (1, 0)
    assert cli("export", "run", "--to", "out.csv", "--json").json["rows"] == 6
