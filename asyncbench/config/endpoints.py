"""Where requests go, and with what key. No secret leaves this module unmasked, but in a request."""

import os
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from asyncbench.config.keys import Key
from asyncbench.config.providers import Provider
from asyncbench.core.errors import SetupError

MASK = "***"
# A shorter secret is a placeholder such as "none", and masking it would spoil honest replies.
_SHORTEST_SECRET = 8


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    address: str = field(repr=False)
    key: Key = field(repr=False)

    @property
    def base_url(self) -> str:
        parts = urlsplit(self.address)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl().rstrip("/")

    @cached_property
    def login(self) -> tuple[str, str] | None:
        parts = urlsplit(self.address)
        return (unquote(parts.username), unquote(parts.password or "")) if parts.username else None

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.address).query))

    @property
    def shown(self) -> str:
        return self.masked(masked_address(self.address))

    def masked(self, text: str) -> str:
        for secret in _spellings(*self.key.used, *self._secrets):
            text = text.replace(secret, MASK)
        return text

    @cached_property
    def _secrets(self) -> list[str | None]:
        parts = urlsplit(self.address)
        private = [value for name, value in self.query.items() if not _is_public(name)]
        return [parts.password or parts.username, *private]


@lru_cache(maxsize=16)
def _spellings(*secrets: str | None) -> list[str]:
    spellings = {spell(secret) for secret in secrets if secret for spell in (str, quote, unquote)}
    return sorted((text for text in spellings if len(text) >= _SHORTEST_SECRET), key=len, reverse=True)


def masked_address(address: str) -> str:
    parts = urlsplit(address)
    host = f"{MASK}@{parts.netloc.rpartition('@')[2]}" if "@" in parts.netloc else parts.netloc
    query = [(name, value if _is_public(name) else MASK) for name, value in parse_qsl(parts.query)]
    return parts._replace(netloc=host, query=urlencode(query, safe="*")).geturl()


def address_from_environment(provider: Provider) -> str | None:
    return os.environ.get(provider.base_url_variable or "", "").strip() or None


def find_endpoints(provider: Provider, base_urls: list[str]) -> list[Endpoint]:
    if not provider.is_served:
        return []
    key = Key(provider)
    default = address_from_environment(provider) or provider.base_url
    if not base_urls and not default:
        variable = f" or set {provider.base_url_variable}" if provider.base_url_variable else ""
        raise SetupError(f"{provider.name} needs an address. Pass --base-url{variable}.")
    return [Endpoint(address=_checked(url, provider), key=key) for url in base_urls or [default or ""]]


def _checked(address: str, provider: Provider) -> str:
    if MASK in address:
        raise SetupError(f"The address {address} held a secret, which is never stored. Pass --base-url again.")
    try:
        parts = urlsplit(address.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise SetupError("--base-url must be a whole address, such as http://127.0.0.1:8000/v1.")
    return parts._replace(path=parts.path.rstrip("/") or provider.base_path).geturl()


def _is_public(query_name: str) -> bool:
    return query_name == "api-version"
