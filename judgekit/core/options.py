"""Every option, declared once.

A field of one of these records is at once a flag, a Python keyword and a setting of the pytest
marker.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import (
    Annotated,
    Any,
    Literal,
)

from annotated_types import Ge, Gt, Le, Lt

from judgekit.core.declaring import Option, Options, declared
from judgekit.core.errors import UsageError

Count = Annotated[int, Ge(1)]
Amount = Annotated[float, Ge(0)]
CallMatch = Literal["in-order", "exact", "any-order", "subset"]
FailOn = Literal["worse", "inconclusive", "regression"]

ESCALATE_BELOW = 0.8
ESCALATION = ("escalate", "escalate_below")
CONVEVAL = ("use_focus_points", "use_turn_judgements")
AGENTS = ("match", "shorten_results")
NOT_FOR_BENCHMARKS = (*AGENTS, *ESCALATION, *CONVEVAL, "swap")
"""The judge's options that a benchmark sets itself."""
NOT_FOR_TRIAGE = ("match", *ESCALATION, *CONVEVAL, "swap", "weighted")

_HEADER_ADVICE = (
    "A header is a name and one line of ASCII, as in --header 'X-Team: evals' or "
    "headers={'X-Team': 'evals'}."
)


def pairs(flag: str, example: str, texts: Iterable[str]) -> dict[str, str]:
    """The names and values of a repeated flag such as `--map good=1`."""
    found = {}
    for text in texts:
        name, _, value = text.rpartition("=")
        if not name.strip():
            raise UsageError(f"{flag} takes a pair, as in {example}, not {text!r}.")
        found[name.strip()] = value.strip()
    return found


def default_judge() -> str | None:
    """The judge that the environment names, if any."""
    return os.environ.get("JUDGEKIT_JUDGE", "").strip() or None


def parse_params(texts: list[str]) -> dict[str, Any]:
    """
    >>> parse_params(["seed=7", "effort=low", 'kwargs={"think": false}'])
    {'seed': 7, 'effort': 'low', 'kwargs': {'think': False}}
    """
    params = {}
    for text in texts:
        name, equals, value = map(str.strip, text.partition("="))
        if not (name and equals):
            raise UsageError(f"A param is KEY=VALUE, as in reasoning_effort=low, not {text!r}.")
        try:
            params[name] = json.loads(value, parse_constant=str)
        except ValueError:
            params[name] = value
    return params


def parse_headers(texts: list[str]) -> dict[str, str]:
    found = [re.split("[:=]", text, maxsplit=1) for text in texts]
    if any(len(pair) < 2 for pair in found):
        raise UsageError(_HEADER_ADVICE)
    return {name.strip(): value for name, value in found}


def _checked_headers(headers: object) -> dict[str, str]:
    """Not left to pydantic, whose complaint would quote a value that may be a secret."""
    if isinstance(headers, Mapping) and all(
        isinstance(value, str | int)
        and re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", str(name), re.ASCII)
        and re.fullmatch("[ -~]*", str(value).strip())
        for name, value in headers.items()
    ):
        return {str(name): str(value).strip() for name, value in headers.items()}
    raise UsageError(_HEADER_ADVICE)


@dataclass(frozen=True, kw_only=True)
class JudgeOptions(Options):
    """Everything that can change a grade, apart from the rubric and the case."""

    judge: Annotated[
        Any,
        Option(
            "local, lexical, a litellm model, or openai/NAME@URL.",
            "MODEL",
            parse=list,
            marker=False,
        ),
    ] = None
    api_base: Annotated[str | None, Option("The judge's endpoint.", "URL")] = None
    api_key_env: Annotated[
        str | None, Option("The variable that holds the judge's key.", "VARIABLE")
    ] = None
    temperature: Annotated[
        Amount | None, Option("The judge's temperature: 0, or 1 with --repeats.", "T")
    ] = None
    max_tokens: Annotated[
        Count | None, Option("The first limit on the length of the judge's reply.", "N")
    ] = None
    params: Annotated[
        dict[str, Any] | None,
        Option(
            "A setting of the judge's provider. JSON is read.", "KEY=VALUE", "--param", parse_params
        ),
    ] = None
    headers: Annotated[
        Any, Option("An HTTP header for the judge's host.", "NAME:VALUE", "--header", parse_headers)
    ] = field(default=None, repr=False)
    repeats: Annotated[Count, Option("Samples of each judge, as a jury.", "N")] = 1
    weighted: Annotated[bool, "Weight each grade by its token probabilities."] = False
    escalate: Annotated[
        Any, Option("Send the rows that the local judge is unsure of to this one.", "MODEL")
    ] = None
    # A whole number stays one, because it is part of the judge's fingerprint.
    escalate_below: Annotated[
        int | float, Ge(0), Le(1), Option("The confidence under which a row is unsure.", "P")
    ] = ESCALATE_BELOW
    match: Annotated[CallMatch | None, "How tool-calls holds a run to its expected calls."] = None
    shorten_results: Annotated[
        Count | None, Option("Show the judge only this much of each tool's result.", "CHARACTERS")
    ] = None
    swap: Annotated[bool, "Ask once, in the given order."] = True
    use_focus_points: Annotated[
        bool, Option("ConvEval: withhold the focus points.", flag="--no-focus-points")
    ] = True
    use_turn_judgements: Annotated[
        bool,
        Option("ConvEval: withhold them from the overall judge.", flag="--no-turn-judgements"),
    ] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.headers is not None:
            object.__setattr__(self, "headers", _checked_headers(self.headers))
        if self.escalate is None and self.escalate_below != ESCALATE_BELOW:
            raise UsageError("escalate_below needs a second judge. Name it with --escalate.")


def _prices(texts: list[str]) -> dict[str, tuple[float, float]]:
    prices = {}
    for text in texts:
        model, _, amounts = text.rpartition("=")
        try:
            read, written = map(float, amounts.split(","))
        except ValueError:
            raise UsageError(
                f"--price takes dollars per million input and output tokens, as in 0.5,1.5 or "
                f"openai/house=0.5,1.5, not {text!r}."
            ) from None
        prices[model or "*"] = read, written
    return prices


@dataclass(frozen=True, kw_only=True)
class CallOptions(Options):
    """How a run makes its calls. Nothing here can change a reply, so none is in a cache key."""

    concurrency: Annotated[Count, Option("Calls in flight to each model.", "N")] = 16
    cache: Annotated[
        bool | str | os.PathLike[str], Option("Neither read nor fill the cache.", marker=False)
    ] = True
    """True for the user's cache, False for none, or the folder of another."""
    dry_run: Annotated[
        bool,
        Option("Show a prompt and the estimated cost. Call nothing.", marker=False),
    ] = False
    batch: Annotated[
        bool, Option("Judge through the provider's batch service, at half price.", marker=False)
    ] = False
    batch_folder: Annotated[
        str | os.PathLike[str] | None,
        Option("Write the judge's requests here, and read its replies.", "DIR", marker=False),
    ] = None
    """Implies `batch`. The folder takes the place of the provider's batch service."""
    max_cost: Annotated[
        Amount | None, Option("Stop before spending more. Needed for a run of over $20.", "DOLLARS")
    ] = None
    prices: Annotated[
        Mapping[str, tuple[Amount, Amount]],
        Option("Dollars per million tokens.", "[MODEL=]IN,OUT", "--price", _prices),
    ] = field(default_factory=dict)
    """By model name, where litellm's table lacks them. The name `*` covers every model."""
    timeout: Annotated[float, Gt(0), Option("The wait for one reply.", "SECONDS")] = 120
    # Just over the minute for which most providers count requests.
    patience: Annotated[Amount, Option("Give up when rate limited for this long.", "SECONDS")] = 70
    transport: Annotated[
        Literal["auto", "litellm"], "litellm also sends self-hosted calls through it."
    ] = "auto"
    executor: Annotated[Literal["local", "ray"], Option("Where the work runs.", marker=False)] = (
        "local"
    )
    ray_address: Annotated[
        str | None, Option("The Ray cluster to join.", "ADDRESS", marker=False)
    ] = None
    progress: Annotated[bool, Option("Show a progress bar.", flag=None, marker=False)] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.executor == "ray" and not find_spec("ray"):
            raise UsageError("The Ray executor needs Ray: pip install ray")
        if self.batch_folder == "":
            raise UsageError("--batch-folder is empty. Name a folder, as in --batch-folder batch.")
        if self.batch_folder is not None:
            object.__setattr__(self, "batch", True)
        if self.batch and (not self.cache or self.executor == "ray"):
            flag = "--batch" if self.batch_folder is None else "--batch-folder"
            other = "--executor ray" if self.cache else "--no-cache"
            raise UsageError(f"{flag} needs the cache here, and cannot go with {other}.")
        if self.ray_address and self.executor != "ray":
            raise UsageError("A Ray address was given for the local executor. Add --executor ray.")


def _costs(texts: list[str]) -> dict[str, float]:
    found = pairs("--cost", "judge_gpt4=2.50", texts)
    try:
        return {name: float(amount.removeprefix("$")) for name, amount in found.items()}
    except ValueError:
        raise UsageError(f"--cost takes dollars, as in NAME=2.50, not {' '.join(texts)}.") from None


def _mapping(texts: list[str]) -> dict[str, str]:
    return pairs("--map", "good=1", texts)


def _columns(texts: list[str]) -> dict[str, str]:
    chosen = {}
    for text in texts:
        name, equals, column = text.partition("=")
        if not equals:
            raise UsageError(f"--column takes FIELD=NAME, as in prediction=output, not {text!r}.")
        chosen[name.strip()] = column.strip()
    return chosen


def only_one(flag: str, given: Sequence[str] | None, advice: str = "") -> str | None:
    """The value of a flag that names what to run. If the last of two won, one would be dropped."""
    if len(values := list(dict.fromkeys(given or ()))) > 1:
        raise UsageError(
            f"{flag} is given {len(values)} times, and this command takes one. "
            f"{advice or 'Run it once for each.'}"
        )
    return values[0] if values else None


@dataclass(frozen=True, kw_only=True)
class AppOptions(Options):
    """The app that answers each row before it is graded."""

    model: Annotated[
        Any,
        Option(
            "Answer each row first with this: module:function, a URL or a litellm model.",
            "APP",
            parse=lambda texts: only_one("--model", texts),
            repeats=False,
        ),
    ] = None
    trials: Annotated[Count, Option("Ask the app each row this many times.", "N")] = 1
    system_prompt: Annotated[str | None, "An instruction to send before each row."] = None
    model_key_env: Annotated[
        str | None, Option("The variable that holds the app's key.", "VARIABLE")
    ] = None
    model_headers: Annotated[
        Any, Option("An HTTP header for the app.", "NAME:VALUE", "--model-header", parse_headers)
    ] = field(default=None, repr=False)
    model_temperature: Annotated[
        Amount | None, Option("The model's temperature: 0, or 1 with --trials.", "T")
    ] = None
    model_max_tokens: Annotated[Count | None, "Cut the model's answers at this length."] = None
    model_params: Annotated[
        dict[str, Any] | None,
        Option("A setting of the model's provider.", "KEY=VALUE", "--model-param", parse_params),
    ] = None
    body: Annotated[
        Any, Option('What to post to the URL, as {"query": "{{ question }}"}.', "JSON")
    ] = None
    answer_path: Annotated[
        str | None, Option("Where the answer is in the response, as data.reply.", "PATH")
    ] = None
    passages_path: Annotated[str | None, Option("Where the passages are.", "PATH")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model_headers is not None:
            object.__setattr__(self, "model_headers", _checked_headers(self.model_headers))
        if self.model == "":
            raise UsageError("--model is empty. Name a function, a URL or a model.")
        if self.model is not None:
            return
        for each in declared(AppOptions):
            if getattr(self, each.name) != each.default:
                raise UsageError(
                    f"{each.flag} is about the app that answers. Name it with --model."
                )


@dataclass(frozen=True, kw_only=True)
class FileOptions(Options):
    """How a table is read."""

    columns: Annotated[
        Any, Option("The column that holds a field.", "FIELD=NAME", "--column", _columns)
    ] = None
    sheet: Annotated[str | None, Option("The workbook's sheet.", "NAME")] = None
    limit: Annotated[Count | None, Option("Use the first N rows.", "N")] = None


_JUDGE_COLUMN = Option("A judge's recorded grades.", "COLUMN")
_BY = Option("Break the figures down.", "COLUMN")
_MAP = Option("Read one grade as another.", "GRADE=GRADE", "--map", _mapping)
_SHOW = Option("Show raters this too.", "COLUMN")
_PARTS = "Label each claim or checklist item, as steps always are."
_SEED = Option("Seeds the random draws.", "N")
_METRIC = Option(
    "The rubric or criterion meant, if there are several.",
    "NAME",
    parse=lambda texts: only_one("--metric", texts),
    repeats=False,
)


@dataclass(frozen=True, kw_only=True)
class LabelOptions(Options):
    """Where the labels and the grades are, in the files of a calibration or an alignment."""

    human: Annotated[
        tuple[str, ...], Option("A rater's labels, or a pattern as rater_*.", "COLUMN")
    ] = ()
    judge_column: Annotated[tuple[str, ...], _JUDGE_COLUMN] = ()
    metric: Annotated[str | None, _METRIC] = None
    by: Annotated[tuple[str, ...], _BY] = ()
    same_question: Annotated[
        Literal["yes", "no"] | None, "Whether an edited rubric asks what the raters were asked."
    ] = None


@dataclass(frozen=True, kw_only=True)
class SummaryOptions(Options):
    judge_column: Annotated[tuple[str, ...], _JUDGE_COLUMN] = ()
    by: Annotated[tuple[str, ...], _BY] = ()
    mapping: Annotated[dict[Any, Any], _MAP] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class SheetOptions(Options):
    limit: Annotated[Count, Option("The number of rows to choose.", "N", short="-n")] = 100
    human: Annotated[tuple[str, ...], Option("A blank column for a rater.", "NAME")] = ()
    show: Annotated[tuple[str, ...], _SHOW] = ()
    parts: Annotated[bool, _PARTS] = False
    metric: Annotated[str | None, _METRIC] = None
    seed: Annotated[int, Ge(0), _SEED] = 0


@dataclass(frozen=True, kw_only=True)
class ReviewOptions(Options):
    port: Annotated[
        int, Ge(0), Lt(65536), Option("The port, if not the file's usual one.", "N")
    ] = 0
    open: Annotated[bool, "Do not open a browser."] = True
    rater: Annotated[str | None, Option("Who is labelling. The page opens blind.", "NAME")] = None
    metric: Annotated[tuple[str, ...], Option("Label only this metric.", "NAME")] = ()
    limit: Annotated[Count, Option("The rows in a round of labelling.", "N", short="-n")] = 100
    human: Annotated[tuple[str, ...], Option("Labels that the file has.", "COLUMN")] = ()
    show: Annotated[tuple[str, ...], _SHOW] = ()
    parts: Annotated[bool, _PARTS] = False
    pictures: Annotated[
        str | os.PathLike[str] | None,
        Option("Where pictures are, if not beside the results.", "DIR"),
    ] = None
    seed: Annotated[int, Ge(0), _SEED] = 0


@dataclass(frozen=True, kw_only=True)
class CalibrationOptions(Options):
    level: Annotated[
        Literal["nominal", "ordinal", "interval"] | None, "The kind of scale, if not the obvious."
    ] = None
    mapping: Annotated[
        dict[Any, Any], Option("Read one label as another.", "LABEL=LABEL", "--map", _mapping)
    ] = field(default_factory=dict)
    epsilon: Annotated[
        Amount, Lt(1), Option("The alt-test's head start: 0.1 for a crowd, 0.2 for experts.", "E")
    ] = 0.1
    margin: Annotated[
        Amount, Lt(1), Option("The loss of agreement that you would accept.", "M")
    ] = 0.1
    costs: Annotated[
        dict[str, Amount],
        Option("What a judge costs per 1,000 rows.", "JUDGE=DOLLARS", "--cost", _costs),
    ] = field(default_factory=dict)
    seed: Annotated[int, Ge(0), _SEED] = 0


@dataclass(frozen=True, kw_only=True)
class AlignOptions(Options):
    measure: Annotated[
        Literal["kappa", "accuracy", "weighted_kappa", "mae", "rmse"] | None,
        "What to improve: by default kappa for classes, and mae for grades.",
    ] = None
    method: Annotated[
        tuple[Literal["recalibration", "examples", "guidelines"], ...],
        Option("Try only this: recalibration, examples or guidelines.", "NAME"),
    ] = ()


_HUMAN = Option("Correct the judge by human labels: a column, a rater or a sheet.", "COLUMN")
_LOWER = Option("For this metric, less is better.", "METRIC")
_HIGHER = Option("For this metric, more is better.", "METRIC")


@dataclass(frozen=True, kw_only=True)
class DiffOptions(Options):
    judge_column: Annotated[tuple[str, ...], _JUDGE_COLUMN] = ()
    human: Annotated[tuple[str, ...], _HUMAN] = ()
    margin: Annotated[
        Amount, Option("The loss to tolerate, in the units of the grades.", "LOSS")
    ] = 0
    fail_on: Annotated[
        FailOn | None,
        "Exit with 1 on a proven loss; unless a loss is ruled out; or if any row got worse.",
    ] = None
    max_unscored: Annotated[
        Amount, Le(1), Option("The share of rows that may be unscored or missing.", "SHARE")
    ] = 0.05
    lower_is_better: Annotated[bool, "A fall is a gain, as for a rate of refusals."] = False
    lower: Annotated[tuple[str, ...], _LOWER] = ()
    higher: Annotated[tuple[str, ...], _HIGHER] = ()
    metric: Annotated[tuple[str, ...], Option("Compare only this metric.", "NAME")] = ()
    by: Annotated[tuple[str, ...], Option("Break the differences down.", "COLUMN")] = ()
    mapping: Annotated[dict[Any, Any], _MAP] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class TriageOptions(Options):
    metric: Annotated[str | None, _METRIC] = None
    judge_column: Annotated[tuple[str, ...], _JUDGE_COLUMN] = ()
    pass_mark: Annotated[float | None, Option("The worst grade that is no failure.", "GRADE")] = (
        None
    )
    lower: Annotated[tuple[str, ...], _LOWER] = ()
    higher: Annotated[tuple[str, ...], _HIGHER] = ()
    embeddings: Annotated[bool, "Find no topics or groups of reasons, and download nothing."] = True
    seed: Annotated[int, Ge(0), _SEED] = 0


@dataclass(frozen=True, kw_only=True)
class RankOptions(Options):
    judge_column: Annotated[
        tuple[str, ...], Option("A judge's recorded grades or votes.", "COLUMN")
    ] = ()
    human: Annotated[tuple[str, ...], _HUMAN] = ()
    metric: Annotated[str | None, Option("Rank by this metric, if not the first.", "NAME")] = None
    by: Annotated[tuple[str, ...], Option("Add a column for each slice.", "COLUMN")] = ()
    lower_is_better: Annotated[bool, "The lowest mean is the best, as for refusals."] = False
    lower: Annotated[tuple[str, ...], _LOWER] = ()
    higher: Annotated[tuple[str, ...], _HIGHER] = ()
    equal_length: Annotated[bool, "Rate votes as if both answers were equally long."] = False
    baseline: Annotated[
        str | None, Option("With --judge: compare each system with this one alone.", "SYSTEM")
    ] = None
    mapping: Annotated[
        dict[Any, Any], Option("Read one grade or vote as another.", "OLD=NEW", "--map", _mapping)
    ] = field(default_factory=dict)
