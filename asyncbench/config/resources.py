"""Where the shipped provider, benchmark and prompt files are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel holds these folders inside the package; a checkout keeps them at its top, for users to read.
_ROOT = _PACKAGE if (_PACKAGE / "providers").is_dir() else _PACKAGE.parent

PROVIDERS = _ROOT / "providers"
PROMPTS = _ROOT / "prompts"
BENCHMARKS = _ROOT / "benchmarks"
