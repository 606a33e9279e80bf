"""Where requests go, and with what key. No secret leaves this module unmasked, but in a request."""

import os
import re
from base64 import b64encode
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlencode, urlsplit

from asyncbench.config.keys import Key
from asyncbench.config.providers import Provider
from asyncbench.core.errors import SetupError

MASK = "***"
# A shorter secret is a placeholder such as "none", and masking it would spoil honest replies.
_SHORTEST_SECRET = 8
# Some gateways take their key in the path. Any part of it may be one, except a word or what a cloud's word introduces.
_PATH_SECRET = re.compile(
    rf"(?<!/projects)(?<!/locations)(?<!/deployments)/(?![a-z]{{1,11}}(?:/|$))([^/]{{{_SHORTEST_SECRET},}})"
)


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    address: str = field(repr=False)
    key: Key = field(repr=False)

    @property
    def base_url(self) -> str:
        parts = urlsplit(self.address)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl().rstrip("/")

    @cached_property
    def login(self) -> str | None:
        """As an Authorization header spells it."""
        parts = urlsplit(self.address)
        if not (parts.username or parts.password):
            return None
        return b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.address).query))

    @property
    def shown(self) -> str:
        return self.masked(masked_address(self.address))

    @property
    def host(self) -> str:
        """All that an error may say of the address, since reports quote errors."""
        return urlsplit(self.base_url).netloc

    def masked(self, text: str) -> str:
        return _masked(text, *self.key.used, *self._secrets)

    def masked_error(self, text: str) -> str:
        """An error may also quote the path. A reply is spared this, since a path may hold the model's name."""
        path = urlsplit(self.address).path
        return _masked(self.masked(text), *_PATH_SECRET.findall(path))

    @cached_property
    def _secrets(self) -> list[str | None]:
        parts = urlsplit(self.address)
        private = [value for name, value in self.query.items() if not _is_public(name)]
        login = parts.netloc.rpartition("@")[0]
        return [login, self.login, self.login and self.login.rstrip("="), parts.password or parts.username, *private]


def _masked(text: str, *secrets: str | None) -> str:
    for spelling in _spellings(*secrets):
        text = text.replace(spelling, MASK)
    return text


@lru_cache(maxsize=16)
def _spellings(*secrets: str | None) -> list[str]:
    """As typed, as an address spells them, and as JSON may. The longest come first, since they hold the others."""
    plain = {spelling for secret in secrets if secret for spelling in (secret, unquote(secret))}
    spellings = {spell(text) for text in plain for spell in (str, quote, quote_plus, _with_escaped_slashes)}
    return sorted((text for text in spellings if len(text) >= _SHORTEST_SECRET), key=len, reverse=True)


def _with_escaped_slashes(text: str) -> str:
    return text.replace("/", r"\/")


def masked_address(address: str) -> str:
    parts = urlsplit(address)
    host = f"{MASK}@{parts.netloc.rpartition('@')[2]}" if "@" in parts.netloc else parts.netloc
    query = [(name, value if _is_public(name) else MASK) for name, value in parse_qsl(parts.query)]
    path = _PATH_SECRET.sub(f"/{MASK}", parts.path)
    return parts._replace(netloc=host, path=path, query=urlencode(query, safe="*")).geturl()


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
        raise SetupError(f"The address {address} may have held a secret, which is never stored. Pass --base-url again.")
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
