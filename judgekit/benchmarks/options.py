"""The settings that every benchmark has."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from annotated_types import Ge

from judgekit.core.declaring import Option, Options
from judgekit.core.options import Amount, Count, parse_params


@dataclass(frozen=True, kw_only=True)
class BenchmarkOptions(Options):
    """A benchmark's settings. Each is also a key of a recipe.

    A stored run refuses a change to any field, except those in `SELECTING`, which choose the
    items, and those in `GRADING`, which only affect grading. An option that a stored run lacks
    had its default, so a new one must default to the old behaviour.
    """

    SELECTING: ClassVar[tuple[str, ...]] = ()
    GRADING: ClassVar[tuple[str, ...]] = ()


@dataclass(frozen=True, kw_only=True)
class ModelOptions(BenchmarkOptions):
    """The settings of every benchmark that tests a model, and not a judge."""

    system_prompt: Annotated[str | None, "An instruction for the model under test."] = None
    model_temperature: Annotated[Amount | None, "The tested model's temperature."] = None
    model_max_tokens: Annotated[Count | None, "Cut the tested model's answers at this length."] = (
        None
    )
    model_params: Annotated[
        dict[str, Any],
        Option(
            "A setting of the tested model's provider.", "KEY=VALUE", "--model-param", parse_params
        ),
    ] = field(default_factory=dict)
    image_side: Annotated[
        int, Ge(16), "Scale pictures down to this many pixels on the long side."
    ] = 2048
