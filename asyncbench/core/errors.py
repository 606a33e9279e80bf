"""What a caller may catch. A failed request or an unreadable reply is data, not an exception."""

from importlib.util import find_spec


class AsyncbenchError(Exception):
    """The root of every error that asyncbench raises on purpose."""


class SetupError(AsyncbenchError):
    """The arguments, data, key or model are wrong. The message says what to change."""


class WriteError(AsyncbenchError):
    """A run's files can't be written. Nothing was sent, and nothing is lost."""


class ImageError(AsyncbenchError):
    """One image can't be used. `cause` is `bad_image`, `image_too_large` or `image_missing`."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def require_extra(extra: str, *modules: str, purpose: str) -> None:
    """Name the extra to install, before an import fails less helpfully."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise SetupError(
            f"{purpose} needs the extra '{extra}' ({', '.join(missing)} not found). "
            f"In asyncbench's source folder, run: pip install '.[{extra}]'"
        )
