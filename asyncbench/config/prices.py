"""Usage in dollars."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import Field, model_validator

from asyncbench.config.validation import Options
from asyncbench.core.messages import Usage

BATCH_SHARE = 0.5
# Long prompts are dearer from thresholds that are all multiples of this.
_TIER_TOKENS = 4000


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

    @classmethod
    def per_million(cls, price: tuple[float, float]) -> "Rates":
        input_usd, output_usd = price[0] / 1e6, price[1] / 1e6
        return cls(input=input_usd, output=output_usd, cache_read=input_usd, cache_write=input_usd)

    def cost_usd(self, usage: Usage, *, batch: bool) -> float:
        plain_tokens = max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens)
        return (BATCH_SHARE if batch else 1) * (
            plain_tokens * self.input
            + usage.cache_read_tokens * self.cache_read
            + usage.cache_write_tokens * self.cache_write
            + usage.output_tokens * self.output
        )

    def at_most_usd(self, input_tokens: int, output_tokens: int, *, batch: bool) -> float:
        """Any input may turn out to be a cache write, which is the dearest kind."""
        dearest = max(self.input, self.cache_write)
        return (BATCH_SHARE if batch else 1) * (input_tokens * dearest + output_tokens * self.output)


def list_rates(prices: PriceList | None, model: str, input_tokens: int) -> Rates | None:
    """The published price, for a prompt of this length. None where it is unknown."""
    if prices is None:
        return None
    if prices.id == "free":
        return Rates.per_million((0, 0))
    return _list_rates(prices.id, prices.factor, model, max(1, -(-input_tokens // _TIER_TOKENS)) * _TIER_TOKENS)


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
    return Rates(
        input=plain_usd / tokens,
        output=(total_usd(output_tokens=tokens) - plain_usd) / tokens,
        cache_read=total_usd(cache_read_tokens=tokens) / tokens,
        cache_write=total_usd(cache_write_tokens=tokens) / tokens,
    )
