"""From what the user named to the judge that will grade a rubric."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from typing import TypeGuard

from judgekit.core.errors import UsageError, excerpt
from judgekit.core.options import JudgeOptions, default_judge
from judgekit.core.types import Case
from judgekit.judges.aligned import AlignedJudge, AlignedResult, is_aligned, open_aligned
from judgekit.judges.aligned.saved import RecordedGrades
from judgekit.judges.conveval import TurnByTurn
from judgekit.judges.ensembles import BothOrders, Jury
from judgekit.judges.llm import LLMJudge
from judgekit.judges.protocol import Judge
from judgekit.judges.rules import RuleJudge
from judgekit.judges.wrappers import CachedJudge, CustomJudge, Escalation, FunctionJudge
from judgekit.models import Model, ModelSpec, Runtime, is_own_code, load_object
from judgekit.rubrics import Rubric

SAVED_OPTIONS = (
    "api_base",
    "temperature",
    "max_tokens",
    "params",
    "repeats",
    "weighted",
    "swap",
    "shorten_results",
)
_ENDPOINT_OPTIONS = ("api_base", "api_key_env", "headers")

OneJudge = str | PathLike[str] | AlignedResult | Judge | Callable[[Case], object]
JudgeChoice = OneJudge | Sequence[OneJudge]


def build_judge(options: JudgeOptions, rubric: Rubric, runtime: Runtime) -> Judge:
    """The whole judge, checked against the rubric. No key is needed yet, and nothing is loaded."""
    if rubric.rule:
        return RuleJudge()
    choices = _choices(options.judge)
    if not choices:
        raise UsageError("The list of judges is empty. Name at least one.")
    _refuse_unused_settings(options, [*choices, options.escalate])
    refuse_shared_key([*choices, options.escalate], options)

    if len(choices) == 1 and is_aligned(choices[0]) and options.escalate is None:
        judge: Judge = _aligned_judge(choices[0], options, rubric, runtime)
        judge.check(rubric)
        return judge
    judge = _judge_or_jury(choices, options, rubric, runtime)
    if options.escalate is not None:
        if len(choices) > 1 or is_llm(choices[0]):
            raise UsageError(
                "--escalate needs a single first judge that reports its confidence: local or "
                "lexical. A language model does not."
            )
        second = _judge_or_jury([options.escalate], options, rubric, runtime)
        judge = Escalation(judge, second, options.escalate_below)
    if rubric.pairwise and options.swap:
        judge = BothOrders(judge)
    judge.check(rubric)
    return judge


def _choices(named: object) -> list[object]:
    named = (default_judge() or "local") if named is None else named
    return list(named) if isinstance(named, list | tuple) else [named]


def aligned_rubric(named: object) -> Rubric | None:
    """The rubric that an aligned judge among these was made for."""
    saved = (open_aligned(choice)[1] for choice in _choices(named) if is_aligned(choice))
    return next((each.default_rubric() for each in saved), None)


def recorded_grades(named: object) -> list[RecordedGrades]:
    """The grades that the aligned judges among these expect to find in a results file."""
    saved = (open_aligned(choice)[1] for choice in _choices(named) if is_aligned(choice))
    return [each.made_from for each in saved if each.made_from]


def adapted_rubric(rubric: Rubric, named: object) -> Rubric:
    """The rubric with the columns that any aligned judges among these read, on their scale."""
    rubric = rubric.original or rubric
    found = [open_aligned(c)[1].adapted(rubric) for c in _choices(named) if is_aligned(c)]
    changed = [each for each in found if each is not rubric]
    inputs = dict.fromkeys(name for each in changed for name in each.judge_inputs)
    return replace(changed[0], judge_inputs=tuple(inputs)) if changed else rubric


def _aligned_judge(
    choice: object, options: JudgeOptions, rubric: Rubric, runtime: Runtime
) -> Judge:
    """Builds an aligned judge. `options` say only how to reach its models. It loads no code."""
    name, saved = open_aligned(choice)
    rubric = rubric.original or rubric
    saved.adapted(rubric)
    refuse_shared_key(_models_of(choice), options)
    judges = {}
    for each in saved.inputs:
        if not each.judge:
            continue
        if any(map(is_aligned, each.judge)):
            raise UsageError(f"{name} names another judge's file. Restore it, or align again.")
        own = {key: each.options[key] for key in SAVED_OPTIONS if key in each.options}
        names = list(each.judge)
        if any(map(is_llm, names)):
            own |= {key: value for key in _ENDPOINT_OPTIONS if (value := getattr(options, key))}
            names = [ModelSpec.parse(n).model for n in names] if options.api_base else names
        judges[each.name] = build_judge(JudgeOptions(judge=names, **own), rubric, runtime)
    return AlignedJudge(name, saved, rubric, judges)


def _models_of(choice: object) -> list[str]:
    """The language models that an aligned judge calls; none for any other judge."""
    if not is_aligned(choice):
        return []
    return [
        ModelSpec.parse(name, api_base=each.options.get("api_base")).name
        for each in open_aligned(choice)[1].inputs
        for name in filter(is_llm, each.judge)
    ]


def spec_of(name: str, options: JudgeOptions) -> ModelSpec:
    return ModelSpec.parse(
        name,
        api_base=options.api_base,
        api_key_env=options.api_key_env,
        temperature=options.temperature,
        max_tokens=options.max_tokens,
        params=options.params,
        headers=options.headers,
    )


def _judge_or_jury(
    choices: list[object], options: JudgeOptions, rubric: Rubric, runtime: Runtime
) -> Judge:
    jurors = list(_jurors([c for c in choices if not is_aligned(c)], options, runtime))
    if rubric.multi_turn:
        jurors = [
            TurnByTurn(
                juror,
                use_focus_points=options.use_focus_points,
                use_turns=options.use_turn_judgements,
            )
            for juror in jurors
        ]
    jurors += [_aligned_judge(c, JudgeOptions(), rubric, runtime) for c in choices if is_aligned(c)]
    return jurors[0] if len(jurors) == 1 else Jury(jurors)


def _jurors(choices: list[object], options: JudgeOptions, runtime: Runtime) -> Iterator[Judge]:
    counts = Counter(choice.strip() for choice in choices if isinstance(choice, str))
    for name, count in counts.items():
        if not is_llm(name):
            yield from [_offline_judge(name, runtime)] * count
            continue
        spec = spec_of(name, options)
        samples = count * options.repeats
        # At temperature 0, every sample would be the same.
        model = Model(spec, runtime, default_temperature=0 if samples == 1 else 1, judges=True)
        for number in range(samples):
            yield LLMJudge(
                model,
                repeat=number,
                weighted=options.weighted,
                result_length=options.shorten_results,
            )
    for choice in choices:
        if isinstance(choice, Judge) and not isinstance(choice, type):
            yield from [CustomJudge(choice, runtime)] * options.repeats
        elif is_function(choice):
            yield from [CustomJudge(FunctionJudge(choice, runtime), runtime)] * options.repeats
        elif not isinstance(choice, str):
            raise UsageError(
                f"{excerpt(choice)} is not a judge. Give a name, a function of a case, or an "
                "object with fingerprint, check(rubric) and async grade(rubric, case)."
            )


def with_own_code(options: JudgeOptions) -> JudgeOptions:
    """The options with each `module:name` loaded. At an endpoint, `llama3:latest` is a model."""

    def loaded(choice: object) -> object:
        if isinstance(choice, list | tuple):
            return list(map(loaded, choice))
        named = isinstance(choice, str) and is_llm(choice) and not options.api_base
        return load_object(str(choice)) if named and is_own_code(str(choice)) else choice

    judge = default_judge() if options.judge is None else options.judge
    return replace(options, judge=loaded(judge), escalate=loaded(options.escalate))


def has_own_judge(options: JudgeOptions) -> bool:
    """Whether a function or an object of the user's is among the judges."""
    return any(
        is_function(choice) or isinstance(choice, Judge)
        for choice in (*_choices(options.judge), options.escalate)
    )


def is_function(choice: object) -> TypeGuard[Callable[[Case], object]]:
    return callable(choice) and not isinstance(choice, Judge | type)


def is_llm(choice: object) -> bool:
    if not isinstance(choice, str) or is_aligned(choice):
        return False
    return choice.strip().partition(":")[0] not in ("local", "lexical")


def _offline_judge(name: str, runtime: Runtime) -> Judge:
    from judgekit.judges.local import LexicalJudge, LocalJudge

    kind, _, version = name.partition(":")
    if version and not (kind == "local" and version.isdecimal()):
        raise UsageError(f"There is no judge {name!r}. To pin the local judge, write local:4.")
    if kind == "lexical":
        return LexicalJudge()
    judge = LocalJudge(int(version) if version else None)
    return judge if judge.superseded else CachedJudge(judge, runtime)


def refuse_shared_key(choices: Iterable[object], options: JudgeOptions) -> None:
    if not options.api_key_env or "=" in options.api_key_env:
        return
    specs = (ModelSpec.parse(str(c), api_base=options.api_base) for c in choices if is_llm(c))
    if len({spec.host for spec in specs}) > 1:
        raise UsageError(
            "The judges are at different hosts, and one key must not go to all of them. Say whose "
            "it is: --api-key-env MODEL=VARIABLE,MODEL=VARIABLE."
        )


def _refuse_unused_settings(options: JudgeOptions, choices: list[object]) -> None:
    """Refuses a language model's setting if none is named, since the wrong judge would grade."""
    if any(map(is_llm, choices)):
        return
    given = {
        "api_base": options.api_base is not None,
        "api_key_env": options.api_key_env is not None,
        "temperature": options.temperature is not None,
        "max_tokens": options.max_tokens is not None,
        "params": bool(options.params),
        "headers": bool(options.headers),
        "weighted": options.weighted,
        "shorten_results": options.shorten_results is not None,
        "repeats": options.repeats > 1 and all(isinstance(c, str | None) for c in choices),
    }
    unused = [name for name, is_given in given.items() if is_given]
    if len(named := list(filter(None, choices))) == 1 and _models_of(named[0]):
        if fixed := [name for name in unused if name not in _ENDPOINT_OPTIONS]:
            raise UsageError(f"An aligned judge keeps its own settings. Leave {fixed[0]} out.")
    elif unused:
        raise UsageError(
            f"{unused[0]} applies to a language model, and none is named as the judge. "
            "Name one, as in --judge openai/NAME."
        )
