"""Usage in dollars."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import Field, model_validator

from asyncbench.config.validation import Options
from asyncbench.core.messages import Tier, Usage

BATCH_SHARE = 0.5
_SHARES = {"standard": 1, "flex": 0.5, "batch": BATCH_SHARE}
_DEAREST_PRIORITY_SHARE = 2.5
_CACHE_WRITE_SHARE = 1.25
# Long prompts are dearer from thresholds that are all multiples of this.
_STEP_TOKENS = 4000


class PriceList(Options):
    id: str
    """The provider's in genai-prices, or `free`."""
    factor: float = Field(default=1, gt=0)
    """For a deployment that costs more or less than the list says."""

    @model_validator(mode="before")
    @classmethod
    def _from_id(cls, given: Any) -> Any:
        return {"id": given} if isinstance(given, str) else given


@dataclass(frozen=True, slots=True, kw_only=True)
class Rates:
    """USD a token."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    reserved_input: float
    """What a request's worst case counts for each token of its input."""

    @classmethod
    def per_million(cls, price: tuple[float, float]) -> "Rates":
        input_usd, output_usd = price[0] / 1e6, price[1] / 1e6
        return cls(
            input=input_usd,
            output=output_usd,
            cache_read=input_usd,
            cache_write=_CACHE_WRITE_SHARE * input_usd,
            reserved_input=input_usd,  # Few requests write to a cache, and the worst case has a margin of its own.
        )

    def cost_usd(self, usage: Usage) -> float:
        plain_tokens = max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens)
        return (
            plain_tokens * self.input
            + usage.cache_read_tokens * self.cache_read
            + usage.cache_write_tokens * self.cache_write
            + usage.output_tokens * self.output
        )

    def at_most_usd(self, input_tokens: int, output_tokens: int) -> float:
        return input_tokens * self.reserved_input + output_tokens * self.output


def tier_named(name: object) -> Tier | None:
    """From a service's own word for it, such as `default`, `fast` or `ON_DEMAND_FLEX`."""
    if not isinstance(name, str):
        return None
    word = name.lower().rpartition("_")[2]
    return "flex" if word == "flex" else "priority" if word in ("priority", "fast") else "standard"


@lru_cache(maxsize=64)
def tier_share(tier: Tier, model: str) -> float:
    """What the tier costs, as a multiple of the standard price."""
    if tier in _SHARES:
        return _SHARES[tier]
    import genai_prices

    usage = genai_prices.Usage(input_tokens=1000, output_tokens=1000)
    with suppress(LookupError):
        standard, priority = (
            genai_prices.calc_price(usage, model, price_context={"service_tier": name}).total_price
            for name in ("default", "priority")
        )
        if priority > standard:  # A tier that the list lacks is given the standard price.
            return float(priority / standard)
    return _DEAREST_PRIORITY_SHARE


def list_rates(prices: PriceList | None, model: str, input_tokens: int, tier: Tier = "standard") -> Rates | None:
    """The published standard price of the deployment that has this tier, for a prompt of this length."""
    if prices is None:
        return None
    if prices.id == "free":
        return Rates.per_million((0, 0))
    factor = min(1, prices.factor) if tier == "flex" else prices.factor  # Only global deployments have flex.
    return _list_rates(prices.id, factor, model, max(1, -(-input_tokens // _STEP_TOKENS)) * _STEP_TOKENS)


@lru_cache(maxsize=1024)
def _list_rates(list_id: str, factor: float, model: str, tokens: int) -> Rates | None:
    """Asking genai-prices about each reply would add a fifth to its CPU time, so the rates are read off once."""
    import genai_prices

    def total_usd(**counts: int) -> float:
        usage = genai_prices.Usage(input_tokens=tokens, **counts)
        return factor * float(genai_prices.calc_price(usage, model, provider_id=list_id).total_price)

    try:
        plain_usd = total_usd()
    except LookupError:
        return None
    cache_write_usd = total_usd(cache_write_tokens=tokens)
    return Rates(
        input=plain_usd / tokens,
        output=(total_usd(output_tokens=tokens) - plain_usd) / tokens,
        cache_read=total_usd(cache_read_tokens=tokens) / tokens,
        cache_write=cache_write_usd / tokens,
        reserved_input=max(plain_usd, cache_write_usd) / tokens,
    )
