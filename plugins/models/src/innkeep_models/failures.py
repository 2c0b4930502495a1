"""Why a request failed, whether asking again can help, and the sentence that people get."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from math import isfinite

import msgspec

from .targets import Target

STATUS_OF = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "insufficient_quota": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "model_not_found": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
    # Groq checks the model's call itself. The next sample is likely to pass.
    "tool_use_failed": 500,
}
TOO_LONG = re.compile(r"context.(length|window|size)|prompt is too long|too many tokens", re.IGNORECASE)


class Failure(Exception):
    """With a status it is the provider's own error. Without one, `detail` ends the sentence."""

    def __init__(self, detail: str, status: int = 0, *, passing: bool = False, wait: float | None = None):
        super().__init__(detail)
        self.detail, self.status, self.wait = detail, status, wait
        self.passing = passing or status in (408, 409, 425, 429) or (status >= 500 and status != 501)

    def sentence(self, target: Target, redact: Callable[[str], str]) -> str:
        start = f'The model endpoint "{target.name}"'
        if not self.status:
            return f"{start} {self.detail}"
        said = " ".join(redact(self.detail[:2000]).split())[:240].rstrip(".")
        cause = f"({self.status}: {said})" if said else f"({self.status})"
        match self.status:
            # What a provider says of a wrong key often quotes some of it.
            case 401 if target.key_env:
                return f"{start} refused the API key (401). Check {target.key_env} in .env."
            case 401:
                return (
                    f"{start} needs an API key (401). Put it in .env, and name it as key_env in config.toml."
                )
            case 402:
                return f"{start} is out of credit {cause}. Add some with the provider."
            case 403:
                return f"{start} denied access {cause}. Check what the API key is allowed to use."
            case 404 | 405:
                return f'{start} found nothing {cause}. Check its base_url, api and model, "{target.model}".'
            case 429:
                when = f"in {self.wait:.0f} seconds" if self.wait and self.wait > 1 else "shortly"
                return f"{start} is rate limited {cause}. Try again {when}."
            case status if status == 413 or TOO_LONG.search(self.detail):
                return f"{start} found the prompt too long {cause}. Use /new, or lower its context_tokens."
            case status if 300 <= status < 400:
                return f"{start} redirects elsewhere ({status}). Put the new address in its base_url."
            case status if status >= 500:
                return f"{start} failed {cause}. Try again shortly."
        return f"{start} refused the request {cause}."


def from_error(error: object, status: int = 0, wait: float | None = None) -> Failure:
    """From the `error` of a body or of an event. Inside a 200, its code stands in for the status."""
    fields = error if isinstance(error, dict) else {"message": error}
    message = str(fields.get("message") or fields.get("detail") or "")
    if isinstance(metadata := fields.get("metadata"), dict) and metadata.get("raw"):
        message += f": {metadata['raw']}"
    if fields.get("param") and str(fields["param"]) not in message:
        message += f" ({fields['param']})"
    codes = [str(fields.get(key)) for key in ("code", "status_code", "type")]
    if "insufficient_quota" in codes or "tool_use_failed" in codes:
        status = 0
    named = (int(code) if re.fullmatch(r"[45]\d\d", code) else STATUS_OF.get(code) for code in codes)
    return Failure(message, status or next(filter(None, named), 500), wait=wait)


def from_response(status: int, body: bytes, wait: float | None) -> Failure:
    try:
        decoded = msgspec.json.decode(body)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        # A proxy's HTML page says no more than its status does.
        text = body.decode(errors="replace")
        return Failure("" if text.lstrip().startswith("<") else text, status, wait=wait)
    if isinstance(decoded, list) and decoded:
        decoded = decoded[0]
    return from_error(
        (decoded.get("error") or decoded) if isinstance(decoded, dict) else decoded, status, wait
    )


def retry_after(header: str | None, now: datetime) -> float | None:
    """The header is seconds or a date."""
    if not header:
        return None
    with suppress(ValueError):
        return max(0.0, float(header)) if isfinite(float(header)) else None
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(header)
        return max(0.0, (date.replace(tzinfo=date.tzinfo or UTC) - now).total_seconds())
    return None
