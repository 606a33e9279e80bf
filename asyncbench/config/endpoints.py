"""Where requests go, and with what key. No secret leaves this module unmasked, but in a request."""

import os
import re
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlencode, urlsplit

from platformdirs import user_state_path

from asyncbench.config.keys import Key
from asyncbench.config.providers import Provider
from asyncbench.core.errors import SetupError
from asyncbench.core.text import printable

MASK = "***"
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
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
    addresses = [_checked(url, provider) for url in base_urls or [default or ""]]
    for mark in filter(None, (_mark_of_use(address, provider) for address in addresses)):
        with suppress(OSError):  # `resume` will then ask for the address again.
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
    return [Endpoint(address=address, key=key) for address in addresses]


def check_stored_addresses(provider: Provider, addresses: list[str]) -> None:
    """A run's folder may be someone else's, so it can't choose a new host for the user's key."""
    for address in addresses if provider.key or provider.key_command else ():
        if (mark := _mark_of_use(address, provider)) and not mark.exists():
            raise SetupError(
                f"This run was sent to {printable(address)}, which has not had your {provider.name} key before. "
                "If you trust that address, pass it as --base-url, or give the command that began the run."
            )


def priced_at(provider: Provider, base_urls: list[str]) -> Provider:
    """Vertex AI's global location has no region's surcharge."""
    addresses = base_urls or [address_from_environment(provider) or ""]
    if provider.prices and all(address.rstrip("/").endswith("/locations/global") for address in addresses):
        factor = min(1, provider.prices.factor)
        return provider.model_copy(update={"prices": provider.prices.model_copy(update={"factor": factor})})
    return provider


def _mark_of_use(address: str, provider: Provider) -> Path | None:
    """The file that shows that the user has named this host for this provider. None where it is theirs anyway."""
    origin, *own = (_origin(url or "") for url in (address, provider.base_url, address_from_environment(provider)))
    if origin in own or urlsplit(address).hostname in _THIS_MACHINE:
        return None
    name = sha256(f"{provider.name} {origin}".encode()).hexdigest()[:32]
    return user_state_path("asyncbench", appauthor=False) / "hosts" / name


def _origin(address: str) -> str:
    parts = urlsplit(address.strip())
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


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
