"""A data set's files, in a folder or on the Hugging Face Hub. The Hub's are downloaded as they are asked for."""

import glob
import os
import posixpath
import re
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import orjson
from filelock import FileLock
from rich.filesize import decimal

from asyncbench.core.errors import SetupError
from asyncbench.core.text import printable
from asyncbench.tables import MAX_ROWS, names_a_picture

ARCHIVE_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".zip")

_ADDRESS = re.compile(r"hf://datasets/([\w.-]+/[\w.-]+)(?:@(refs/(?:convert|pr)/[^/]+|[^/]+))?(?:/(.*))?")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_TIMEOUT_S = 10
_MOST_MEASURED = 200
# The Hub cuts its quick listing short for repositories of about this many files.
_QUICK_LISTING_FILES = 50_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Repository:
    root: Path
    names: frozenset[str]
    """Of all its files, downloaded or not: paths from the root, with forward slashes."""
    inner: str = ""
    """The folder, file or configuration in it that the user named."""
    hub_name: str | None = None
    commit: str | None = None
    flag: str | None = None
    """The flag that takes a copy of it, where that is not the benchmark's own argument."""

    @property
    def title(self) -> str:
        return "/".join(filter(None, (self.hub_name or str(self.root), self.inner)))

    @property
    def is_one_file(self) -> bool:
        return self.inner in self.names

    def inside(self) -> list[str]:
        """The names of the files that the user named."""
        return sorted(name for name in self.names if not self.inner or f"{name}/".startswith(f"{self.inner}/"))

    def find(self, *file_names: str) -> dict[str, Path]:
        """Those that are there, in any letter case, downloaded. Of files with one name, the nearest to the top."""
        wanted = {name.lower(): name for name in file_names}
        fits = [path for path in self.inside() if posixpath.basename(path).lower() in wanted]
        nearest = sorted(fits, key=lambda path: path.count("/"))
        found = {wanted[posixpath.basename(path).lower()]: path for path in reversed(nearest)}
        self.fetch(found.values())
        return {name: self.root / found[name] for name in file_names if name in found}

    def online_in(self, folder: Path) -> dict[str, str]:
        """The names of the files that can be downloaded into a folder, by their paths from it."""
        if self.hub_name is None or not folder.is_relative_to(self.root):
            return {}
        prefix = f"{folder.relative_to(self.root).as_posix()}/".removeprefix("./")
        return {name.removeprefix(prefix): name for name in self.names if name.startswith(prefix)}

    def fetch(self, names: Iterable[str]) -> None:
        """Download those that it has, unless they are in the cache."""
        wanted = self.names.intersection(names)
        if self.hub_name is None or not (lacking := [name for name in wanted if not (self.root / name).exists()]):
            return
        from huggingface_hub import snapshot_download

        try:
            _describe(self.hub_name, self.commit, expand=["sha"])  # With no network, a download would retry for long.
            self._announce_and_fetch_archives(self.hub_name, lacking)
            snapshot_download(
                self.hub_name, repo_type="dataset", revision=self.commit, allow_patterns=self._patterns(wanted)
            )
        except Exception as error:  # Its own errors, its HTTP client's and the disk's share no narrower base.
            raise _not_downloaded(self.hub_name, self.commit, self.flag, error) from None

    def _announce_and_fetch_archives(self, hub_name: str, names: list[str]) -> None:
        """The Hub's client starts again after an interruption, which is too much to lose of an archive.

        So each is put in the cache by a download that carries on, and the client then finds it there.
        """
        from huggingface_hub import get_hf_file_metadata, hf_hub_url
        from huggingface_hub.file_download import http_get
        from huggingface_hub.utils._headers import build_hf_headers

        # A size takes a request, so single pictures go unmeasured.
        measured = [name for name in names if not names_a_picture(name) and name != "README.md"][:_MOST_MEASURED]
        urls = {name: hf_hub_url(hub_name, name, repo_type="dataset", revision=self.commit) for name in measured}
        files = {name: get_hf_file_metadata(url) for name, url in urls.items()}
        if files:
            size = decimal(sum(file.size or 0 for file in files.values()))
            what = measured[0] if len(files) == 1 else f"{len(files)} files"
            print(printable(f"Downloading {what} ({size}) from {hub_name}."), file=sys.stderr)
        for name, file in files.items():
            blob = self.root.parents[1] / "blobs" / Path(file.etag or "").name
            if not name.lower().endswith(ARCHIVE_SUFFIXES):
                continue
            blob.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{blob}.lock"):
                if not blob.exists():
                    with (part := Path(f"{blob}.part")).open("ab") as out:
                        sizes: dict[str, Any] = {"resume_size": out.tell(), "expected_size": file.size}
                        http_get(urls[name], out, headers=build_hf_headers(), displayed_filename=name, **sizes)
                    part.replace(blob)

    def _patterns(self, wanted: frozenset[str]) -> list[str]:
        """Every file is tried against every pattern, so a folder that is wanted whole gets just one."""
        partial = {folder for name in self.names - wanted for folder in _folders_above(name)}
        whole = {name: next((f for f in _folders_above(name) if f not in partial), None) for name in wanted}
        return sorted({f"{glob.escape(folder)}/*" if folder else glob.escape(name) for name, folder in whole.items()})


def is_hub_address(location: str) -> bool:
    return location.startswith("hf:")


def open_repository(location: str, *, revision: str | None = None, flag: str | None = None, remedy: str) -> Repository:
    """`location` is an address, a folder or a file. `revision` overrides the address's own."""
    if is_hub_address(location):
        return _hub_repository(location, revision, flag)
    path = Path(location).expanduser()
    if path.is_file():  # The Hub's cache links each file to a nameless blob, so only folders are resolved.
        return Repository(root=path.parent.resolve(), names=frozenset([path.name]), inner=path.name)
    if not path.is_dir():
        raise SetupError(f"{location} is not there. {remedy}")
    return local_repository(path)


def local_repository(folder: Path, inner: str = "") -> Repository:
    root = folder.resolve()
    return Repository(root=root, names=_names_in(root), inner=inner)


def _hub_repository(address: str, revision: str | None, flag: str | None) -> Repository:
    if not (match := _ADDRESS.fullmatch(address)):
        raise SetupError(f"{address} is not of the form hf://datasets/OWNER/NAME[@REVISION][/PATH]. Correct it.")
    from huggingface_hub import constants

    name, revision = match[1], revision or unquote(match[2] or "main")
    cache = Path(constants.HF_HUB_CACHE).expanduser().resolve() / f"datasets--{name.replace('/', '--')}"
    listing = _stored_listing(name, revision) if _COMMIT.fullmatch(revision) else None
    try:
        commit, names = listing or _list(name, revision)
    except Exception as error:  # As above.
        if not (listing := _stored_listing(name, revision) or _cached_listing(cache, revision)):
            raise _not_downloaded(name, revision, flag, error) from None
        commit, names = listing
    root, inner = cache / "snapshots" / commit, (match[3] or "").strip("/")
    return Repository(root=root, names=frozenset(names), inner=inner, hub_name=name, commit=commit, flag=flag)


def _describe(name: str, revision: str | None, expand: Any) -> Any:
    from huggingface_hub import HfApi

    return HfApi().dataset_info(name, revision=revision, timeout=_TIMEOUT_S, expand=expand)


def _list(name: str, revision: str) -> tuple[str, Iterable[str]]:
    """The listing is stored, since the cache alone can't tell a whole split from a download that was cut short."""
    from huggingface_hub import HfApi

    about = _describe(name, revision, expand=["sha", "siblings"])
    names = [file.rfilename for file in about.siblings or ()]
    if len(names) >= _QUICK_LISTING_FILES:
        names = HfApi().list_repo_files(name, repo_type="dataset", revision=about.sha)
    with suppress(OSError):  # A shared cache may be read-only.
        for known_as in {revision, about.sha}:
            _listing_path(name, known_as).write_bytes(orjson.dumps([about.sha, names]))
    return about.sha, names


def _listing_path(name: str, revision: str) -> Path:
    from huggingface_hub import cached_assets_path

    return Path(cached_assets_path("asyncbench", name, "listings")) / f"{quote(revision, safe='')}.json"


def _stored_listing(name: str, revision: str) -> tuple[str, Iterable[str]] | None:
    with suppress(OSError, ValueError):
        commit, names = orjson.loads(_listing_path(name, revision).read_bytes())
        return commit, names
    return None


def _cached_listing(cache: Path, revision: str) -> tuple[str, Iterable[str]] | None:
    """Of what another program has downloaded."""
    with suppress(OSError):
        revision = (cache / "refs" / revision).read_text(encoding="utf-8").strip()
    names = _names_in(cache / "snapshots" / revision)
    return (revision, names) if names else None


def _names_in(root: Path) -> frozenset[str]:
    names: list[str] = []
    seen: Counter[str] = Counter()
    for parent, folders, files in os.walk(root, followlinks=True):
        seen[real := os.path.realpath(parent)] += 1
        folders[:] = [name for name in folders if seen[real] == 1 and not name.startswith((".", "__"))]
        prefix = f"{Path(parent).relative_to(root).as_posix()}/".removeprefix("./")
        names += (prefix + name for name in files if seen[real] == 1 and name[0] != ".")
        if len(names) > 2 * MAX_ROWS:
            raise SetupError(f"{root} has more than {2 * MAX_ROWS:,} files, which is the limit. Name a folder in it.")
    return frozenset(names)


def _folders_above(name: str) -> list[str]:
    """From the top down."""
    return [name[: match.start()] for match in re.finditer("/", name)]


def _not_downloaded(name: str, revision: str | None, flag: str | None, error: Exception) -> SetupError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    cause = " ".join(str(error).split())[:200] or type(error).__name__
    if status in (401, 403, 404):
        cause, check = f"HTTP {status}", "its name and revision, and for a private or gated one, HF_TOKEN and its terms"
    else:
        check = "the network, and the room on the disk"
    option = "" if revision == "main" else f" --revision {revision}"
    return SetupError(
        f"hf://datasets/{name} could not be downloaded ({cause}). Check {check}. "
        f"Or download it elsewhere, with: hf download {name} --repo-type dataset{option} --local-dir FOLDER "
        + (f"and then give {flag} FOLDER." if flag else "and then give that folder in place of the address.")
    )
