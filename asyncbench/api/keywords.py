"""The options as typed keywords, for editors and type checkers. Made by `make docs`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict


class RaterKeywords(TypedDict, total=False):
    sd_column: str | Sequence[str]
    raters_column: str | Sequence[str]


class TableKeywords(TypedDict, total=False):
    image_column: str | Sequence[str] | int | None
    truth_column: str | int | None
    truths: str | Sequence[str] | Path | Sequence[str | Path]
    rater_id_column: str | None
    consensus: Literal["mean", "p910"]
    options_column: str | None
    answers_from: Literal[0, 1] | None
    subset_column: str | None
    cluster_column: str | None
    scale: Sequence[float] | None
    truth_scale: Sequence[float] | None
    lower_is_better: bool | None
    winner_codes: Sequence[str] | None
    decimal: Literal[".", ","] | None
    sheet: str | None
    no_header: bool
    seed: int


class DataKeywords(TableKeywords, total=False):
    data: str | Path | None
    images: str | Path | None
    split: Literal["test", "train"] | str | None
    subset: str | Sequence[str]
    limit: int | None
    skip_missing: bool
    pair: Sequence[str] | None
    draw_pairs: int | None


class PromptKeywords(TypedDict, total=False):
    attribute: str | Sequence[str]
    reasons: bool
    prompt: str | None
    prompt_file: str | Path | None
    system: str | None
    prefill: str | None
    rating: Literal["text", "tokens"]
    levels: Literal["words", "digits", "unipercept"] | str | Sequence[str] | None
    shots: int


class LoadKeywords(PromptKeywords, DataKeywords, total=False):
    pass


class LocalKeywords(TypedDict, total=False):
    max_image_side: int | None
    processor_option: str | Sequence[str] | Mapping[str, Any]
    dtype: Literal["float32", "float16", "bfloat16"] | None
    trust_remote_code: bool


class AskingKeywords(TypedDict, total=False):
    temperature: float | None
    max_tokens: int | None
    reasoning_effort: str | None
    image_detail: str | None
    jpeg_quality: int | None
    repeats: int
    rotate_options: bool


class ModelKeywords(TypedDict, total=False):
    provider: str | None
    model: str | Path | Callable[..., Any] | None
    base_url: str | Sequence[str]
    scheduler: str | None


class PaceKeywords(TypedDict, total=False):
    concurrency: int | None
    rpm: float | None
    tpm: float | None
    timeout: float | None
    retries: int
    retry_failed: bool
    flex: bool
    batch: bool
    poll: float


class MoneyKeywords(TypedDict, total=False):
    budget: float | None
    price: Sequence[float] | None
    gpu_price: float | None


class ScoringKeywords(RaterKeywords, total=False):
    by: str | Sequence[str]
    parser: Literal["robust", "paper"]
    baselines: str | Path | None


class RunKeywords(ScoringKeywords, MoneyKeywords, PaceKeywords, LocalKeywords, AskingKeywords, LoadKeywords, ModelKeywords, total=False):
    out: str | Path | None
    fresh: bool


class ResumeKeywords(ScoringKeywords, MoneyKeywords, PaceKeywords, total=False):
    model: str | Path | Callable[..., Any] | None
    base_url: str | Sequence[str]
    scheduler: str | None
    data: str | Path | None
    images: str | Path | None
    limit: int | None
    repeats: int


class PredictionKeywords(TableKeywords, total=False):
    prediction_column: str | Sequence[str]
    reply_column: str | None


class ReportKeywords(TypedDict, total=False):
    html: str | Path | None
    markdown: str | Path | None
    latex: str | Path | None
    csv: str | Path | None
    figures: str | Path | None
    methods: str | Path | None


class SourceKeywords(PredictionKeywords, total=False):
    images: str | Path | None
    price: Sequence[float] | None


class ScoreKeywords(ReportKeywords, ScoringKeywords, SourceKeywords, total=False):
    pass


class GateKeywords(ScoreKeywords, total=False):
    fail_if_worse: str | None


class CompareKeywords(GateKeywords, total=False):
    metric: str | None
    tolerance: float | None
    subset: str | Sequence[str]


class RankKeywords(GateKeywords, total=False):
    tolerance: float
    group_column: str | Sequence[str]
    subset: str | Sequence[str]
    random_sample: bool


class StudyKeywords(ReportKeywords, total=False):
    budget: float | None
    out: str | Path | None
    baselines: str | Path | None


class ExportKeywords(SourceKeywords, total=False):
    calibrate: bool
    keep: str | int | None
    per: str | None
    parser: Literal["robust", "paper"]


class SurveyKeywords(DataKeywords, total=False):
    html: str | Path
    attribute: str | Sequence[str]
    prompt: str | None
    group_column: str | Sequence[str]
    unrated: bool
    image_folder: bool


class StatusKeywords(TypedDict, total=False):
    since: str | None
    until: str | None


class ShowKeywords(TypedDict, total=False):
    status: Literal["scored", "unparsed", "refused", "truncated", "failed", "pending"] | None
    worst: int | None
    parser: Literal["robust", "paper"]


class TuneKeywords(LocalKeywords, LoadKeywords, total=False):
    model: str | Path | Callable[..., Any]
    out: str | Path
    steps: int | None
    loss: Literal["soft", "plain"]
    test_data: str | Path | None
    batch_size: int
    learning_rate: float
    lora_rank: int
