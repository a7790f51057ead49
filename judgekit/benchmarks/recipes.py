"""A benchmark's options, from a recipe file and from what the user gave."""

import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any, get_type_hints

from judgekit.benchmarks.registry import Options
from judgekit.datasets.textfiles import TextFile
from judgekit.errors import DataError, UsageError, excerpt, suggest
from judgekit.resources import bundled
from judgekit.types import Json

FORMAT = 1


def read_recipe(benchmark: str, recipe: str | Path) -> Json:
    """A TOML file of options. `paper`, or any other NAME, is the bundled `BENCHMARK-NAME.toml`."""
    folder = bundled("benchmarks", "recipes")
    known = {
        file.stem.removeprefix(f"{benchmark}-"): file for file in folder.glob(f"{benchmark}-*")
    }
    path = known.get(str(recipe), Path(recipe))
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
    return values


def make_options(kind: type[Options], values: Json) -> Options:
    from pydantic import TypeAdapter, ValidationError

    hints, names = get_type_hints(kind), [field.name for field in fields(kind)]
    checked: dict[str, Any] = {}
    for name, value in values.items():
        if name not in names:
            raise UsageError(
                f"This benchmark has no option {name!r}.{suggest(name, names)} "
                f"Its options are {', '.join(names)}."
            )
        several = getattr(hints[name], "__origin__", None) is tuple
        if several and not isinstance(value, list | tuple | range):
            value = [value]
        try:
            adapter = TypeAdapter(hints[name], config={"coerce_numbers_to_str": True})
            checked[name] = adapter.validate_python(value)
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise UsageError(f"{name} cannot be {excerpt(value)}. {problem}.") from error
    options = kind(**checked)
    if options.image_side < 16:
        raise UsageError(f"image_side must be 16 pixels or more, not {options.image_side}.")
    return options
