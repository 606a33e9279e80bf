"""An option class's fields, as a command's flags."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from cyclopts import Group, Parameter

from asyncbench.config import options
from asyncbench.config.validation import Options

_Command = TypeVar("_Command", bound=Callable[..., Any])

# A flag is listed under the first of these that has it.
_OWNERS: dict[str, tuple[type[Options], ...]] = {
    "Model": (options.ModelOptions,),
    "Data": (options.DataOptions, options.PredictionOptions, options.RaterOptions),
    "Asking": (options.PromptOptions, options.AskingOptions, options.LocalOptions),
    "Pace": (options.PaceOptions,),
    "Money": (options.MoneyOptions,),
    "Output": (
        options.RunOptions,
        options.CompareOptions,
        options.RankOptions,
        options.ExportOptions,
        options.ShowOptions,
        options.StatusOptions,
        options.SurveyOptions,
    ),
    "Training": (options.TuneOptions,),
}
GROUPS = {title: Group(title, sort_key=place) for place, title in enumerate(["Common", *_OWNERS])}
# These are listed first, and in this order, by each command that has them.
_COMMON = (
    *("provider", "model", "attribute", "prompt", "group_column", "prediction_column", "truth_column", "truths"),
    *("limit", "budget", "out", "to", "calibrate", "html", "worst", "status"),
)


def flags_of(model: type[Options]) -> Callable[[_Command], _Command]:
    """Cyclopts then passes only the flags that were typed, and the class checks them as it does keywords."""

    def decorate(command: _Command) -> _Command:
        signature = inspect.signature(command)
        parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        fields = model.model_fields
        for name, field in ({name: fields[name] for name in _COMMON if name in fields} | fields).items():
            title = next(title for title, owners in _OWNERS.items() if any(name in o.model_fields for o in owners))
            shows_default = bool(field.default) and not field.is_required()
            group = GROUPS["Common" if name in _COMMON else title]
            about = Parameter(help=field.description, group=group, show_default=shows_default)
            parameters.append(
                inspect.Parameter(
                    name,
                    inspect.Parameter.KEYWORD_ONLY,
                    default=inspect.Parameter.empty if field.is_required() else field.default,
                    annotation=Annotated[field.annotation, about],
                )
            )
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate
