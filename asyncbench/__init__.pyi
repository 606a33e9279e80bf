"""The public names. Each is imported when it is first used, so that `asyncbench --help` is quick."""

# isort: off
from .adapters.function import Request as Request
from .api.asking import resume as resume, run as run, study as study
from .api.preparing import (
    list_benchmarks as list_benchmarks,
    list_providers as list_providers,
    load_scorer as load_scorer,
    plan as plan,
    tune as tune,
)
from .api.reading import (
    compare as compare,
    export as export,
    rank as rank,
    score as score,
    show as show,
    status as status,
)
from .api.surveying import survey as survey
from .core.errors import AsyncbenchError as AsyncbenchError, SetupError as SetupError
from .core.run_data import Verdict as Verdict
from .core.results import Plan as Plan, Result as Result
from .core.standings import Comparison as Comparison, MainTable as MainTable, Ranking as Ranking
from .tasks.parsing import parse_choice as parse_choice, parse_rating as parse_rating

__version__: str
