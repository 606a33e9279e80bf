"""What a response says about pace: the limits, and how long to wait."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from asyncbench.core.messages import Limits

_WAIT_IN_BODY = re.compile(r'(?:"retrydelay": "|(?:try again|retry) (?:in|after) )(?:(\d+)m)?([\d.]+) ?(ms|s)')
_GEMINI_QUOTA = re.compile(r'"quotaid": "\w*?(requests|tokens)\w*perminute.{0,300}?"quotavalue": "(\d+)"')


def limits_in_headers(headers: Mapping[str, str]) -> Limits | None:
    if "anthropic-ratelimit-requests-limit" in headers or "anthropic-ratelimit-input-tokens-limit" in headers:
        return Limits(
            requests=_positive(headers.get("anthropic-ratelimit-requests-limit")),
            tokens=_positive(headers.get("anthropic-ratelimit-input-tokens-limit"))
            or _positive(headers.get("anthropic-ratelimit-tokens-limit")),
            output_tokens=_positive(headers.get("anthropic-ratelimit-output-tokens-limit")),
        )
    requests, tokens = _per_minute(headers, "requests"), _per_minute(headers, "tokens")
    return Limits(requests=requests, tokens=tokens) if requests or tokens else None


def limits_in_error(said: str) -> Limits | None:
    """Gemini has no limit headers, but a refusal names the quota. `said` is the body, in lower case."""
    found = {unit: _positive(value) for unit, value in _GEMINI_QUOTA.findall(said)}
    return Limits(**found) if found else None


def retry_after_s(headers: Mapping[str, str], said: str) -> float | None:
    # Azure has sent `retry-after-ms: 0` beside `retry-after: 1`.
    if milliseconds := _positive(headers.get("retry-after-ms")):
        return milliseconds / 1000
    if header := headers.get("retry-after"):
        try:
            return _positive(header) or max(0, parsedate_to_datetime(header).timestamp() - time.time())
        except ValueError:
            return None
    if (match := _WAIT_IN_BODY.search(said)) and (amount := _positive(match[2])):
        return 60 * int(match[1] or 0) + amount / (1000 if match[3] == "ms" else 1)
    return None


def _per_minute(headers: Mapping[str, str], unit: str) -> float | None:
    limit = _positive(headers.get(f"x-ratelimit-limit-{unit}"))
    return limit and limit * 60 / (_positive(headers.get(f"x-ratelimit-renewalperiod-{unit}")) or 60)


def _positive(text: str | None) -> float | None:
    if text is None:
        return None
    try:
        number = float(text)
    except ValueError:
        return None
    return number if 0 < number < math.inf else None
