"""The probabilities of levels, from a model whose next tokens are scripted."""

from string import ascii_letters, digits

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from asyncbench.adapters.local.spelling import LevelSearch, Speller, continuing_text
from asyncbench.core.levels import level_values
from tests.local.tiny import WORDS

CODES = tuple(level_values("unipercept", (0, 100)))
STEMS = ["bad", "Bad", "poor", "Poor", "fair", "Fair", "good", "Good", "GOOD", "very", "Very", "ex", "Ex", "enough"]
PIECES = [*ascii_letters, *digits, *" \n*+", "**", "cellent", *STEMS, *(f" {stem}" for stem in STEMS)]
PIECES += [" A", " B", " a", " an", "An", *(code for code in CODES if code not in ("cq", "ex"))]


@pytest.fixture(scope="module", params=["byte-level", "sentencepiece"])
def tokenizer(request):
    bytewise = request.param == "byte-level"
    marks = str.maketrans(" \n", "ĠĊ" if bytewise else "▁\n")
    pieces = [(piece.translate(marks), -1.0) for piece in PIECES]
    core = Tokenizer(models.Unigram([*pieces, ("?", -9.0)], unk_id=len(pieces)))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False) if bytewise else pre_tokenizers.Metaspace()
    core.decoder = decoders.ByteLevel() if bytewise else decoders.Metaspace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core)


def read(tokenizer, levels, script):
    """`script` gives the next pieces after each start of the reply. After any other start comes "z"."""

    def after(tokens):
        row = torch.zeros(len(PIECES))
        for piece, probability in script.get(continuing_text(tokenizer, tokens), {"z": 1}).items():
            row[PIECES.index(piece)] = probability
        return row

    search = LevelSearch(Speller(tokenizer), tuple(levels))
    while (start := search.wanted()) is not None:
        search.learn(start, torch.stack([after(start[:length]) for length in range(len(start) + 1)]))
    assert list(search.probabilities()) == list(levels)
    return {level: round(probability, 6) for level, probability in search.probabilities().items() if probability}


CASES = {
    "spellings are summed, and not normalised": (
        WORDS,
        {"": {"z": 0.5, "good": 0.01, " Good": 0.02, "GOOD": 0.04, " poor": 0.1, " B": 0.2}},
        {"good": 0.07, "poor": 0.1},
    ),
    "a first token that fits one level counts for it": (
        WORDS,
        {"": {"ex": 0.7, "good": 0.25, "fair": 0.05}},
        {"excellent": 0.7, "good": 0.25, "fair": 0.05},
    ),
    "a shared first token is split by what follows": (
        ["very bad", "fair", "very good"],
        {
            "": {" very": 0.5, "Very": 0.2, " fair": 0.3},
            " very": {" good": 0.6, " bad": 0.2},
            "Very": {" Good": 0.5, " bad": 0.5},
        },
        {"very good": 0.4, "very bad": 0.2, "fair": 0.3},
    ),
    "a level that starts another keeps the rest": (
        ["1", "2", "10"],
        {"": {"1": 0.5, " ": 0.4}, "1": {"0": 0.2}, " ": {"1": 0.5, "2": 0.5}, " 1": {"0": 1}},
        {"1": 0.4, "2": 0.2, "10": 0.3},
    ),
    "markup is passed over": (
        WORDS,
        {"": {"\n": 0.9, "good": 0.1}, "\n": {"**": 1}, "\n**": {"Poor": 0.8, "Fair": 0.2}},
        {"poor": 0.72, "fair": 0.18, "good": 0.1},
    ),
    "a space is counted once": (["4", "5"], {"": {" ": 0.8, "4": 0.1}, " ": {"5": 0.5}}, {"4": 0.1, "5": 0.4}),
    "endless markup ends": (WORDS, {"\n" * count: {"\n": 1} for count in range(50)}, {}),
    "a level may look like markup": (["*", "+"], {"": {"*": 0.6, "+": 0.3}, "*": {"+": 1}}, {"*": 0.6, "+": 0.3}),
    "a letter keeps its case": (["A", "B"], {"": {" a": 0.5, " A": 0.1, "A": 0.1, " B": 0.3}}, {"A": 0.2, "B": 0.3}),
    "UniPercept's codes have one spelling": (
        CODES,
        {"": {" an": 0.4, "An": 0.2, "an": 0.1, "dy": 0.1, "c": 0.2}, "c": {"q": 0.25}},
        {"an": 0.1, "dy": 0.1, "cq": 0.05},
    ),
}


@pytest.mark.parametrize(("levels", "script", "expected"), CASES.values(), ids=CASES)
def test_levels_are_read_rightly(tokenizer, levels, script, expected):
    assert read(tokenizer, levels, script) == expected
