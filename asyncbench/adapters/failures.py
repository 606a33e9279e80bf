"""An error response, sorted by what its body says as well as by its status."""

import json
import re
from collections.abc import Container, Mapping
from typing import Any

from asyncbench.adapters.limits import limits_in_error, limits_in_headers, retry_after_s
from asyncbench.core.messages import PERMANENT, TRANSIENT, Failure, FailureKind

_ANY = range(1000)
_REJECTED = range(400, 500)
_LONGEST_BODY_READ = 20_000
_SETTINGS = (
    r"temperature|max_\w*tokens|effort|thinking|logprobs|top_[pk]\b|min_p\b|_penalty|service.?tier|\bflex\b"
    r"|response_format|json_schema|structured output|media_?resolution|image[\w\]]*[. ]detail|'detail'|prefill"
)
# A flex tier that is full also answers 429, but names no limit of the account's.
_OWN_LIMIT = r"rate.limit|current quota|quota exceeded|per.min"

# The first rule whose statuses and pattern both fit decides. Patterns see the body in lower case.
_RULES: tuple[tuple[FailureKind, str, Container[int], str], ...] = (
    (TRANSIENT, "rate_limit", _ANY, r"openrouter_in_flight_budget"),
    (
        "quota",
        "no_credit",
        _REJECTED,
        r"insufficient_quota|credit.balance|spend_limit|billing_(not_active|hard)",
    ),
    ("quota", "no_credit", _REJECTED, r"organization_on_hold|key limit exceeded|api usage limits"),
    ("quota", "no_credit", _REJECTED, r"spending (cap|limit)|credits are depleted|usage_limit_exceeded"),
    ("quota", "no_credit", (402,), ""),
    (TRANSIENT, "queue_full", _REJECTED, r"token_limit_exceeded"),
    ("quota", "daily_quota", (429,), r"per.?day|limit: 0\b"),
    ("setup", "bad_key", _REJECTED, r"api_key_invalid|invalid_api_key|api key expired|incorrect api key"),
    (PERMANENT, "content_filter", _REJECTED, r"content_filter|content_policy|invalid_prompt|cyber_policy"),
    (PERMANENT, "content_filter", (403,), r"flagged|moderation|violates usage guidelines|safety_check"),
    (PERMANENT, "too_large", (403,), r"input token count|context.length"),
    (
        "setup",
        "no_vision",
        _ANY,
        r"mmproj|at most 0 image|not a multimodal|only supported by certain models",
    ),
    ("setup", "no_vision", _ANY, r"image inputs? (is|are) not supported|support (image input|images|vision)"),
    (
        "setup",
        "too_many_images",
        _ANY,
        r"at most \d+ image|too many images|limit.mm.per.prompt|only (\w+ )?(one|1|a single) image",
    ),
    ("setup", "not_loaded", (500,), r"runner process has terminated|unable to load model|requires more system memory"),
    (PERMANENT, "too_large", (500,), r"exceeds the context length"),
    (PERMANENT, "too_large", (429,), r"request too large"),
    (TRANSIENT, "rate_limit", (429,), ""),
    (TRANSIENT, "overloaded", (502, 503, 504, 529), ""),
    (TRANSIENT, "server_error", (408, 409, *range(500, 600)), ""),
    ("setup", "bad_key", (401, 403), ""),
    ("setup", "bad_model", _REJECTED, r"model_not_found|not a valid model|deploymentnotfound"),
    ("setup", "not_found", (404, 405), ""),
    ("setup", "redirect", range(300, 400), ""),
    (
        "setup",
        "bad_parameter",
        _REJECTED,
        r"unsupported_(parameter|value)|unknown.(name|parameter)|extra inputs|allowedpartnermodelfeatures",
    ),
    (
        PERMANENT,
        "too_large",
        _REJECTED,
        r"context.(length|size|window)|too long|too.large|maximum model length",
    ),
    (PERMANENT, "too_large", (413,), ""),
    ("setup", "bad_parameter", _REJECTED, _SETTINGS),  # Before images: "logprobs are not supported with images".
    (PERMANENT, "bad_image", _REJECTED, r"image|media_processing"),
    ("setup", "bad_parameter", (422,), ""),
    (PERMANENT, "rejected", _ANY, ""),
)


def sort_error(status: int, headers: Mapping[str, str], body: Any, *, flex: bool = False) -> Failure:
    error = _error_in(body)
    if status == 200:
        # OpenRouter puts an upstream's failure, and its status, inside a 200.
        status = error["code"] if error.get("code") in range(400, 600) else 500
    said = (body if isinstance(body, str) else json.dumps(body))[:_LONGEST_BODY_READ].lower()
    kind, cause = next(
        (kind, cause) for kind, cause, statuses, pattern in _RULES if status in statuses and re.search(pattern, said)
    )
    message = str(error.get("message") or error.get("detail") or body or "no reason given")
    if isinstance(metadata := error.get("metadata"), dict) and "raw" in metadata:
        message += f" ({metadata['raw']})"
    if flex and (status in (408, 503) or (cause == "rate_limit" and not re.search(_OWN_LIMIT, message.lower()))):
        kind, cause = TRANSIENT, "no_capacity"
    if cause == "redirect":
        message = f"redirected to {headers.get('location', 'an unnamed address').partition('?')[0]}"
    if cause == "not_loaded":
        message = f"the server could not load the model, and its own log says why ({message})"
    return Failure(
        kind=kind,
        cause=cause,
        message=f"HTTP {status}: {message}",
        retry_after_s=retry_after_s(headers, said),
        limits=limits_in_headers(headers) or limits_in_error(said),
    )


def _error_in(body: Any) -> dict[str, Any]:
    """Most services wrap the error, Gemini's OpenAI route lists it, and older local servers leave it flat."""
    if isinstance(body, list) and body:
        body = body[0]
    while isinstance(body, dict) and body.get("error"):
        body = body["error"]
    return body if isinstance(body, dict) else {"message": body}
