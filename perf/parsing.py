"""The CPU that parsing takes, beside that of splitting the same replies into words: `python -m perf.parsing`."""

import json
import random
import re
import time
from collections.abc import Callable

from asyncbench.tasks.parsing import parse_choice, parse_pair, parse_rating, parse_rubric
from perf.replays import reference_data

REPLIES, LENGTH = 900, 14_000
OPTIONS = {"A": "Low", "B": "Medium", "C": "High"}
PARSERS: dict[str, tuple[Callable[[str], object], str, str]] = {
    "rating": (lambda reply: parse_rating(reply, (0, 100)).value, "72", "Score: 72"),
    "rating in prose": (lambda reply: parse_rating(reply, (0, 100)).value, "72", "I would rate it 72."),
    "choice": (lambda reply: parse_choice(reply, OPTIONS).value, "B", "The answer is B."),
    "pair": (lambda reply: parse_pair(reply).value, "B", "Final verdict: [[B>A]]"),
    "rubric": (lambda reply: parse_rubric(reply, ["beauty"], (0, 100))["beauty"].value, '{"beauty": 72}', "Beauty: 72"),
}


def workings() -> list[str]:
    """Each is made of a judge's real lines about GenAI-Bench's images, without those that give a verdict."""
    with (reference_data() / "genai" / "gpt4o.jsonl").open(encoding="utf-8") as rows:
        replies = [json.loads(row)["reply"] for row in rows]
    reasons = [re.sub(r".*\[\[.*", "", reply) for reply in replies if "[[" in reply]
    draw = random.Random(0)
    return ["\n".join(draw.sample(reasons, 20))[:LENGTH].rpartition("\n")[0] for _ in range(REPLIES)]


def cpu_s(parse: Callable[[str], object], replies: list[str]) -> tuple[float, int]:
    """Also gives how many were read."""
    parse(replies[0])
    start_s = time.process_time()
    read = sum(parse(reply) is not None for reply in replies)
    return time.process_time() - start_s, read


if __name__ == "__main__":
    long = workings()
    words_s, _ = cpu_s(re.compile(r"\w+").findall, long)
    print(f"{REPLIES} replies of {LENGTH // 1000} KB are split into words in {words_s:.2f} s of CPU")
    for name, (parse, bare, verdict) in PARSERS.items():
        long_s, read = cpu_s(parse, [f"{working}\n\n{verdict}" for working in long])
        bare_s, _ = cpu_s(parse, [bare] * 10_000)
        print(f"{name}: {long_s:.2f} s, {long_s / words_s:.1f} times that, {read} read; bare: {bare_s * 100:.1f} µs")
