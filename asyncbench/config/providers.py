"""Services, from the TOML files that ship with the package and from the user's own."""

import os
import tomllib
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cache, reduce
from pathlib import Path
from typing import Any, Literal

from platformdirs import user_config_path
from pydantic import Field

from asyncbench.config.abilities import Abilities, Protocol
from asyncbench.config.prices import PriceList
from asyncbench.config.resources import PROVIDERS
from asyncbench.config.validation import Options, validated
from asyncbench.core.errors import SetupError


class _ModelEntry(Abilities):
    match: list[str]
    like: str | None = None
    """The shipped provider that describes these models, for a cloud that resells them."""


class TierRequest(Options):
    """How a live request asks for one of the service's tiers."""

    match: list[str] = ["*"]
    unless: list[str] = []
    body: dict[str, Any] = {}
    headers: dict[str, str] = {}
    timeout_s: float | None = Field(default=None, gt=0)


class Provider(Options):
    name: str
    protocol: Protocol
    base_url: str | None = None
    base_url_variable: str | None = None
    base_path: str = ""
    """Added to an address that has no path."""
    key_variables: list[str] = []
    key_command: list[str] = []
    """Prints a key within 60 s, where no variable holds one or it is refused. `{python}` is our interpreter."""
    key_required: bool = True
    key_header: str | None = None
    """A further header to send the key in."""
    default_model: str | None = None
    prices: PriceList | None = None
    """Its id in genai-prices, or `free`. `{ id = "azure", factor = 1.2 }` scales the list price."""
    sdk: bool = True
    """Whether requests to OpenAI carry the headers that its SDK makes of variables such as `OPENAI_PROJECT_ID`."""
    names_its_model: bool = False
    """The server answers to any name, so only it can say which model it has loaded. `Adapter.open` asks it."""
    batch: bool = False
    tiers: dict[Literal["standard", "flex"], TierRequest] = {}
    concurrency: int = Field(default=32, ge=1)
    timeout_s: float = Field(default=120, gt=0)
    request_limit_is_daily: bool = False
    """Its `x-ratelimit-limit-requests` is for a day, and so says nothing of the pace."""
    token_limit_counts: Literal["used", "input", "larger", "both"] = "used"
    """What a request draws on the token limit. `larger`: its use or its cap. `both`: its input and its cap."""
    extra_body: dict[str, Any] = {}
    """Fields to add to each request. If they change, stored replies no longer count."""
    models_like: str | None = None
    """A shipped service whose abilities and models this one starts from."""
    abilities: Abilities = Field(default_factory=Abilities)
    models: list[_ModelEntry] = []

    @property
    def is_served(self) -> bool:
        """Whether it is reached over HTTP."""
        return self.protocol not in ("transformers", "python")

    @property
    def key(self) -> str | None:
        return next(filter(None, (os.environ.get(name, "").strip() for name in self.key_variables)), None)

    def tier(self, name: Literal["standard", "flex"], model: str) -> TierRequest | None:
        tier = self.tiers.get(name)
        return tier if tier and _fits(model, tier.match) and not _fits(model, tier.unless) else None

    def abilities_of(self, model: str) -> Abilities:
        layers = self._layers(model)
        stated = {name: getattr(layer, name) for layer in layers for name in layer.model_fields_set - {"match", "like"}}
        extra_body = reduce(merged, (layer.extra_body for layer in layers), self.extra_body)
        return Abilities(**{"protocol": self.protocol} | stated | {"extra_body": extra_body})

    def _layers(self, model: str) -> list[Abilities]:
        """What is said of the model, from the most general to the most particular."""
        bases = [_shipped(self.models_like), self] if self.models_like else [self]
        layers: list[Abilities] = [base.abilities for base in bases]
        for entry in (e for base in bases for e in base.models if _fits(model, e.match)):
            if entry.like:  # A cloud may put the maker's name first, as in `us.anthropic.claude-haiku-5-5`.
                layers.append(_shipped(entry.like).abilities_of(model.rpartition(f"{entry.like}.")[2]))
            layers.append(entry)
        return layers


def _fits(model: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(model, pattern) for pattern in patterns)


def merged(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged at every depth. Any other value of the second replaces the first's."""
    both = (name for name in second if isinstance(first.get(name), dict) and isinstance(second[name], dict))
    return first | second | {name: merged(first[name], second[name]) for name in both}


def user_folder() -> Path:
    return user_config_path("asyncbench", appauthor=False) / "providers"


def provider_files() -> dict[str, Path]:
    """A user's file takes the place of a shipped one of the same name."""
    return {path.stem: path for folder in (PROVIDERS, user_folder()) for path in sorted(folder.glob("*.toml"))}


def find_provider(name: str | None) -> Provider:
    files = provider_files()
    if name in files:
        return _read(files[name])
    known = ", ".join(files)
    if name is None:
        raise SetupError(f"Name a service with --provider: {known}.")
    near = get_close_matches(name, files, n=1)
    hint = f" Did you mean '{near[0]}'?" if near else ""
    raise SetupError(f"There is no provider '{name}'.{hint} Choose from {known}, or add one in {user_folder()}.")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SetupError(
            f"{path} is not valid TOML: {error}. Text needs plain quotes, and a Windows path needs 'single' ones."
        ) from None


@cache
def _shipped(name: str) -> Provider:
    return _read(PROVIDERS / f"{name}.toml")


def _read(path: Path) -> Provider:
    return validated(Provider, read_toml(path) | {"name": path.stem}, file=path)
