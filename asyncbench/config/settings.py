"""From the options that were given to the settings that are sent. None is ever dropped."""

from pathlib import Path

from asyncbench.config.abilities import Abilities
from asyncbench.config.options import LoadOptions, RunOptions, processor_settings
from asyncbench.config.providers import Provider
from asyncbench.config.spec import Defaults, RunSpec
from asyncbench.config.validation import flag
from asyncbench.core.errors import SetupError
from asyncbench.core.levels import longer_levels

_CAP_WITHOUT_REASONING = 512
_CAP_AT_LOWEST_EFFORT = 2048
_CAP_AT_HIGHER_EFFORT = 8192
# Only the first token of a token rating is read, but the Responses protocol takes no smaller cap.
_SMALLEST_CAP = 16


def model_name(provider: Provider, options: RunOptions) -> str:
    model = options.model or provider.default_model
    if not model:
        raise SetupError(f"{provider.name} has no default model. Name one with --model.")
    if provider.protocol == "transformers" and not options.scheduler and Path(model).expanduser().is_dir():
        return str(Path(model).expanduser().resolve())
    return model


def resolve_spec(benchmark: str, prompt: str | None, provider: Provider, options: RunOptions) -> RunSpec:
    model = model_name(provider, options)
    abilities = provider.abilities_of(model)
    if options.prefill and abilities.prefill == "no":
        raise _cannot(model, "--prefill", "Its service can't continue a reply. Leave it out.")
    if options.reasons and (options.level_kind or not options.attribute):
        raise SetupError("--reasons is for an --attribute that is rated by text. Add one, or leave it out.")
    effort = _effort(model, abilities, options.reasoning_effort)
    reasons = effort not in (None, "none")
    if options.level_kind:
        _check_token_rating(model, abilities, options, effort)
    if options.image_detail and options.image_detail not in (details := sorted({*abilities.images} - {"default"})):
        raise _cannot(model, f"--image-detail {options.image_detail}", _choose(details))
    if abilities.protocol == "openai-responses" and (options.max_tokens or _SMALLEST_CAP) < _SMALLEST_CAP:
        raise _cannot(model, f"--max-tokens {options.max_tokens}", f"The least is {_SMALLEST_CAP}.")
    if options.jpeg_quality and "jpeg" not in abilities.image_formats:
        raise _cannot(model, "--jpeg-quality", "It takes no JPEG. Leave it out.")
    return RunSpec(
        benchmark=benchmark,
        split=options.split if options.split != "test" else None,
        provider=provider.name,
        model=model,
        prompt=prompt,
        temperature=_temperature(model, abilities, options.temperature, reasons=reasons),
        max_tokens=options.max_tokens or _default_cap(abilities, options, effort),
        reasoning_effort=effort,
        levels=options.level_kind,
        rotate_options=options.rotate_options,
        shots=options.shots,
        image_detail=options.image_detail,
        max_image_side=options.max_image_side,
        jpeg_quality=options.jpeg_quality,
        processor_option=processor_settings(options.processor_option),
        dtype=options.dtype,
        system=options.system,
        prefill=options.prefill,
        prefilled=abilities.prefill != "no" and suits_our_prefill(options, prompt),
        attributes=tuple(options.attributes),
        reasons=options.reasons,
        pair=bool(options.pair or options.draw_pairs),
        defaults=_defaults(abilities, options),
    )


def suits_our_prefill(options: LoadOptions, prompt: str | None) -> bool:
    """Whether the question is in our words, and its answer is one of some level words."""
    is_ours = not prompt or bool(options.attribute and "{attribute}" not in prompt)
    by_words = options.level_kind not in (None, "digits", "unipercept")
    return is_ours and by_words and not (options.prefill or options.pair or options.draw_pairs)


def check_fit(provider: Provider, model: str, options: RunOptions) -> None:
    """Refuse the options that mean nothing for this service, or together."""
    if options.level_kind and options.repeats > 1:
        raise SetupError(
            "A token rating is already the mean of all repeats. Leave out --repeats, or use --rating text."
        )
    unfit: tuple[str, ...]
    if provider.protocol == "transformers":
        unfit, meant_for = ("base_url", "tpm"), "servers"
    else:
        unfit, meant_for = (
            ("processor_option", "trust_remote_code", "scheduler", "dtype"),
            "--provider transformers",
        )
    for name in unfit:
        if getattr(options, name):
            raise SetupError(f"{flag(name)} is for {meant_for}, not {provider.name}. Leave it out.")
    if options.batch and not provider.batch:
        raise SetupError(
            f"{provider.name} has no batch jobs for images; openai, anthropic and gemini do. Leave out --batch."
        )
    if options.batch and len(options.base_url) > 1:
        raise SetupError("--batch takes one --base-url: a job must be collected where it was made.")
    if options.flex and not provider.tier("flex", model):
        raise SetupError(
            f"{provider.name} has no flex tier for {model}. OpenAI's models have one from GPT-5, on openai and azure, "
            "and so do Gemini's, on gemini and vertex. Leave out --flex."
        )
    if options.flex and options.batch:
        raise SetupError("--flex and --batch are two ways to pay half. Choose one.")
    if options.gpu_price is not None and (options.price or provider.prices):
        raise SetupError("--gpu-price is for your own hardware. It can't be used with a price by the token.")


def _defaults(abilities: Abilities, options: RunOptions) -> Defaults:
    # A service's own top_p may cut off all but the likeliest of a token rating's candidates.
    keeps_candidates = options.level_kind and abilities.protocol in ("openai-chat", "openai-responses")
    sampling = ({"top_p": 1} if keeps_candidates else {}) | abilities.sampling
    return Defaults(
        sampling={name: value for name, value in sampling.items() if name not in abilities.extra_body},
        trims_prefill=True,
        withholds_schema=abilities.structured_output == "restricted",
    )


def _effort(model: str, abilities: Abilities, asked: str | None) -> str | None:
    if abilities.efforts is None:
        return asked
    if asked and asked not in abilities.efforts:
        raise _cannot(model, f"--reasoning-effort {asked}", _choose(abilities.efforts))
    return asked or next(iter(abilities.efforts), None)


def _temperature(model: str, abilities: Abilities, asked: float | None, *, reasons: bool) -> float | None:
    if abilities.temperature == "no" or (abilities.temperature == "without_reasoning" and reasons):
        if asked is not None:
            raise _cannot(model, "--temperature", _without_reasoning(abilities))
        return None
    return 0.0 if asked is None and abilities.temperature != "on_request" else asked


def _check_token_rating(model: str, abilities: Abilities, options: RunOptions, effort: str | None) -> None:
    if not abilities.top_logprobs:
        raise _cannot(model, "--rating tokens", "It gives no probabilities. Use --rating text.")
    if effort not in (None, "none"):
        raise _cannot(model, "--rating tokens while it reasons", _without_reasoning(abilities))
    if options.level_kind == "unipercept" and abilities.protocol != "transformers":
        raise SetupError("--levels unipercept needs 101 probabilities, which only --provider transformers gives.")
    levels = tuple((options.levels or "").split(",")) if abilities.protocol != "transformers" else ()
    for level in levels:
        for longer in longer_levels(level, levels):
            raise SetupError(
                f"The level {level!r} begins {longer!r}, and a service gives the probabilities of one token only. "
                "Give --levels of which none begins another, such as: --levels digits"
            )


def _default_cap(abilities: Abilities, options: RunOptions, effort: str | None) -> int:
    if options.level_kind:
        return _SMALLEST_CAP
    if effort is None:
        return abilities.max_tokens
    if effort == "none":
        return min(abilities.max_tokens, _CAP_WITHOUT_REASONING)
    return _CAP_AT_LOWEST_EFFORT if effort in ("minimal", "low") else _CAP_AT_HIGHER_EFFORT


def _without_reasoning(abilities: Abilities) -> str:
    can_stop = "none" in (abilities.efforts or [])
    return "Leave it out, or use --reasoning-effort none." if can_stop else "Leave it out."


def _choose(values: list[str]) -> str:
    return f"Choose from {', '.join(values)}." if values else "Leave it out."


def _cannot(model: str, setting: str, remedy: str) -> SetupError:
    return SetupError(f"{model} can't honour {setting}. {remedy}")
