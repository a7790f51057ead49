"""Recipes: a benchmark's options in a TOML file."""

import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

from judgekit.benchmarks.options import BenchmarkOptions
from judgekit.benchmarks.setup import name_of
from judgekit.core.declaring import declared, refuse_unknown
from judgekit.core.errors import DataError, UsageError
from judgekit.core.resources import bundled
from judgekit.core.types import Json
from judgekit.datasets import TextFile

FORMAT = 1


def read_recipe(benchmark: str, recipe: Path) -> Json:
    """`paper`, or any other NAME, is the bundled `BENCHMARK-NAME.toml`."""
    folder = bundled("benchmarks", "recipes")
    known = {
        file.stem.removeprefix(f"{benchmark}-"): file for file in folder.glob(f"{benchmark}-*")
    }
    path = known.get(str(recipe), recipe)
    if not path.is_file():
        raise UsageError(
            f"There is no recipe {str(recipe)!r}. Give a TOML file, or one of {', '.join(known)}."
        )
    try:
        values = tomllib.loads(TextFile(path).read())
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise DataError(f"{path} is not valid TOML: {error}.") from error
    if values.pop("format", FORMAT) != FORMAT:
        raise DataError(f"{path} is in a later format than {FORMAT}. Upgrade judgekit.")
    cases = values.get("when", [])
    if not isinstance(cases, list) or not all(
        isinstance(case, dict) and isinstance(case.get("set"), dict) for case in cases
    ):
        raise DataError(f"{path}: each [[when]] needs its options, as in set = {{ top_k = 5 }}.")
    return values


def recipe_options(recipe: Json, record: type[BenchmarkOptions], given: Json, known: Json) -> Json:
    """The recipe's own options, then those of each `[[when]]` that applies, and then `given`.

    A condition is on an option's final value, or on a name in `known`.
    """
    options = {name: value for name, value in recipe.items() if name != "when"}
    defaults = {each.name: each.default for each in declared(record)}
    for case in recipe.get("when", ()):
        values = defaults | known | options | given
        conditions = {name: wanted for name, wanted in case.items() if name != "set"}
        refuse_unknown(conditions, values, "In the recipe, [[when]] cannot test")
        if all(_matches(values[name], wanted) for name, wanted in conditions.items()):
            options = _overlaid(options, case["set"])
    return _overlaid(options, given)


def _matches(value: object, wanted: object) -> bool:
    """
    >>> _matches("hosted_vllm/Qwen3-VL", "*qwen*"), _matches("ngm", ["full", "fifo"])
    (True, False)
    """
    patterns = wanted if isinstance(wanted, list) else [wanted]
    return any(fnmatchcase(str(name_of(value)).lower(), str(each).lower()) for each in patterns)


def _overlaid(under: Json, over: Json) -> Json:
    """Lays options over others. Tables merge by key, so that one flag does not drop the rest."""
    merged = under | over
    for name, value in over.items():
        if isinstance(value, dict) and isinstance(under.get(name), dict):
            merged[name] = under[name] | value
    return merged
