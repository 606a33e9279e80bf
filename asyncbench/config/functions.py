"""A Python function as a model: finding it, and telling when it has been edited."""

import dis
import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from asyncbench.core.errors import SetupError


def load_function(named: str | None) -> tuple[Callable[..., Any], str, str]:
    """From FILE.py:FUNCTION to the function, its name, and a hash of its file."""
    file, _, name = (named or "").rpartition(":")
    path = Path(file).expanduser().absolute()
    if path.suffix != ".py" or not path.is_file():
        raise SetupError(f"--provider python needs --model FILE.py:FUNCTION, and {file or named!r} is no Python file.")
    source = path.read_bytes()
    code = hashlib.sha256(source).hexdigest()[:12]
    module = sys.modules[f"asyncbench_model_{code}"] = ModuleType(f"asyncbench_model_{code}")
    module.__file__ = str(path)
    try:
        with _on_the_path(path.parent):
            exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise SetupError(f"{file} could not be loaded: {type(error).__name__}: {error}") from error
    if not callable(function := getattr(module, name, None)):
        raise SetupError(f"{file} has no function {name!r}. Correct --model.")
    return _FromFile(function, path.parent), f"{path.name}:{name}", code


@dataclass(frozen=True)
class _FromFile:
    function: Callable[..., Any]
    folder: Path

    def __call__(self, request: Any) -> Any:
        return self.function(request)


def with_neighbours(function: Callable[..., Any]) -> AbstractContextManager[None]:
    """Meanwhile, a function from a file can import the modules beside it, as a script can."""
    return _on_the_path(function.folder) if isinstance(function, _FromFile) else nullcontext()


@contextmanager
def _on_the_path(folder: Path) -> Iterator[None]:
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def function_name(function: Callable[..., Any]) -> str:
    inner = function.func if isinstance(function, partial) else function
    return getattr(inner, "__name__", type(inner).__name__).strip("<>")


def code_hash(function: Callable[..., Any]) -> str:
    """Of its code, and of the constants and the functions of its own module that it uses."""
    inner = function.func if isinstance(function, partial) else function
    walk = _Walk(getattr(inner, "__module__", None))
    facts = list(walk.facts("", function))
    return hashlib.sha256(repr([fact for fact in facts if fact[0] not in walk.assigned]).encode()).hexdigest()[:12]


class _Walk:
    def __init__(self, module: str | None) -> None:
        self._module = module
        self._seen: set[int] = set()
        self.assigned: set[str] = set()
        """Names that the code changes as it runs, such as a counter. Their values are state, and not code."""

    def facts(self, name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if value is None or isinstance(value, int | float | str | bytes | Path):
            yield name, value
        elif isinstance(value, frozenset):
            yield name, sorted(map(repr, value))
        elif id(value) not in self._seen or isinstance(value, tuple):
            self._seen.add(id(value))
            for inner_name, inner in self._inside(value):
                yield from self.facts(inner_name or name, inner)

    def _inside(self, value: Any) -> list[tuple[str, Any]]:
        match value:
            case tuple():
                return [("", part) for part in value]
            case partial():
                return [("", value.func), ("", value.args), *value.keywords.items()]
            case MethodType():
                return [("", value.__func__), ("", value.__self__)]
            case CodeType():
                stores = ("STORE_GLOBAL", "STORE_DEREF", *(("STORE_ATTR",) if value.co_name != "__init__" else ()))
                outer = {*value.co_names, *value.co_freevars}
                self.assigned |= outer & {step.argval for step in dis.get_instructions(value) if step.opname in stores}
                return [("<code>", (value.co_code, value.co_consts, value.co_names))]
            case FunctionType() if value.__module__ == self._module:
                cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
                return [
                    ("<code>", (value.__code__, value.__defaults__, getattr(value, "__wrapped__", None))),
                    *(value.__kwdefaults__ or {}).items(),
                    *((name, cell.cell_contents) for name, cell in cells if not _is_empty(cell)),
                    *((name, value.__globals__[name]) for name in _names(value.__code__) if name in value.__globals__),
                ]
            case type() if value.__module__ == self._module:
                return [("", value.__bases__), *((n, v) for n, v in vars(value).items() if n != "__firstlineno__")]
        if type(value).__module__ == self._module:
            return [("", type(value)), *getattr(value, "__dict__", {}).items()]
        return [("", getattr(value, name, None)) for name in ("__qualname__", "__wrapped__")] if callable(value) else []


def _is_empty(cell: CellType) -> bool:
    return CellType() == cell


def _names(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner)),
    ]
