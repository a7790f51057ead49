"""Reading `judgekit.toml`, whose keys are the names of flags."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from judgekit.core.declaring import Declared, checked, declared
from judgekit.core.errors import UsageError, excerpt, suggest
from judgekit.core.nested import map_texts, texts_in
from judgekit.core.options import AppOptions, CallOptions, DiffOptions, FileOptions, JudgeOptions
from judgekit.core.types import Json
from judgekit.models import known_secrets
from judgekit.models.faults import SECRET_NAME, SECRET_WORD
from judgekit.results.history import PROJECT_FILE, project_root

FORMAT = 1
Limits = float | dict[str, float]
"""A limit for each metric by name, or one number if there is one rubric."""

_NOT_KEYS = ("dry_run", "progress", "swap", "human", "judge_column", "mapping")
_OWN_KEYS = ("data", "rubrics", "criteria", "at_least", "at_most")
_MAY_HOLD_VARIABLES = ("model", "judge", "escalate", "api_base", "headers", "model_headers", "body")
_EVAL_NAME = re.compile(r"\w[\w.-]*")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_IN_TEXT = re.compile(rf"[?&][\w-]*{SECRET_WORD}=(?!\$\{{)|\bsk-[\w-]{{16}}", re.I)
_SECRET_IN_BODY = re.compile(rf'"[\w-]*{SECRET_WORD}"\s*:\s*"(?![^"]*[${{]\{{)', re.I)


def _keys() -> dict[str, Declared]:
    """Each option, under its flag's name and under its keyword."""
    found = {}
    for record in (FileOptions, AppOptions, JudgeOptions, CallOptions, DiffOptions):
        for each in declared(record):
            if each.name not in _NOT_KEYS:
                found[each.name] = found[each.flag[2:].replace("-", "_")] = each
    return found


_OPTIONS = _keys()


@dataclass(frozen=True, kw_only=True)
class Eval:
    name: str
    data: Path
    rubrics: list[str] | None
    criteria: list[str] | dict[str, str] | None
    at_least: Limits
    at_most: Limits
    source: FileOptions
    app: AppOptions
    judging: JudgeOptions
    calls: CallOptions
    comparing: DiffOptions


def find_project(given: str | os.PathLike[str] | None) -> Path:
    """The project's folder."""
    root = project_root() if given is None else Path(given)
    if root is not None and root.name == PROJECT_FILE:
        root = root.parent
    if root is None or not (root / PROJECT_FILE).is_file():
        where = "this folder or any above it" if given is None else given
        raise UsageError(f"There is no {PROJECT_FILE} in {where}. To write one: judgekit init")
    return root


def read_evals(path: Path, names: Sequence[str], overrides: Json) -> list[Eval]:
    """The evals that are named, or else all. The whole file is checked either way."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not in UTF-8, as TOML must be. Save it so.") from error
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"{path} cannot be read: {error}.") from error
    if (version := document.pop("format", FORMAT)) != FORMAT:
        raise UsageError(
            f"{path} has format = {excerpt(version)}, and this judgekit reads format = {FORMAT}. "
            "Correct it, or upgrade judgekit."
        )
    tables = document.pop("evals", None)
    if not (isinstance(tables, dict) and tables):
        raise UsageError(f"{path} has no evals. Begin each with a line such as [evals.support].")
    for name in names:
        if name not in tables:
            raise UsageError(
                f"{path} has no eval {name!r}.{suggest(name, tables)} It has {', '.join(tables)}."
            )
    evals, where = [], "at the top"
    try:
        shared = _settings(document)
        for name, table in tables.items():
            where = f"in [evals.{name}]"
            _check_name(name, table, list(tables))
            settings, is_run = shared | _settings(table) | overrides, name in (names or tables)
            found = _eval(name, _with_variables(settings) if is_run else settings)
            if is_run:
                evals.append(found)
    except UsageError as error:
        raise UsageError(f"{path}, {where}: {with_keys_for_flags(str(error))}") from error
    return evals


def with_keys_for_flags(message: str) -> str:
    """The message with a project file's keys in place of the flags that it names.

    >>> with_keys_for_flags("Give --max-cost 3 or --column id=NAME, then --accept.")
    'Give max_cost = 3 or column = "id=NAME", then --accept.'
    >>> with_keys_for_flags("Give --price 0.5,1.5.")
    'Give price = "0.5,1.5".'
    """

    def reworded(match: re.Match[str]) -> str:
        key, value = match[1].replace("-", "_"), match[2]
        if key not in (*_OPTIONS, "rubric", "criteria") or key.startswith("no_"):
            return match[0]
        if value is None:
            return key
        is_number = value.replace(".", "", 1).isdigit()
        return f"{key} = {value}" if is_number else f'{key} = "{value}"'

    return re.sub(
        r"(?<![\w-])--([a-z][a-z-]+)(?: (\d[\d.,]*\d|\d\b|\w+=\w*|local\b|\w+/[\w.-]*\w))?",
        reworded,
        message,
    )


def _check_name(name: str, table: object, names: Sequence[str]) -> None:
    if not isinstance(table, dict):
        raise UsageError("each eval is a table, which begins with a line such as [evals.support].")
    if not _EVAL_NAME.fullmatch(name):
        raise UsageError("an eval's name is also a file's. Use letters, digits, - and _.")
    if [other.casefold() for other in names].count(name.casefold()) > 1:
        raise UsageError("two evals' names differ only in case, so their files would clash.")


def _settings(table: Mapping[str, Any]) -> Json:
    """A table's values, by the keywords that its keys stand for."""
    settings: Json = {}
    for written, value in table.items():
        key = "rubrics" if written == "rubric" else written.replace("-", "_")
        if key not in (*_OWN_KEYS, *_OPTIONS):
            advice = suggest(key, [*_OWN_KEYS, *_OPTIONS])
            advice = advice or " The keys are the flags of score and diff, and data and at_least."
            raise UsageError(f"there is no key {written!r}.{advice}")
        if option := _OPTIONS.get(key):
            key, value = option.name, _as_option(option, key, value)
        if key in settings:
            raise UsageError(f"{written} is given twice, under two names. Keep one.")
        if _holds_a_secret(key, value):
            raise UsageError(
                f"{written} seems to hold a secret, and this file is committed. Put the secret in "
                "an environment variable, and write ${ITS_NAME} here."
            )
        settings[key] = value
    return settings


def _as_option(option: Declared, key: str, value: Any) -> Any:
    """A value may be written as after its flag, or as in Python."""
    if key != option.name and option.default is True:
        return not checked(key, value, bool)
    texts = [value] if isinstance(value, str) else value
    if option.option.parse and isinstance(texts, list) and all(isinstance(t, str) for t in texts):
        return option.option.parse(texts)
    return value


def _holds_a_secret(key: str, value: object) -> bool:
    is_sent = key in ("headers", "model_headers", "params", "model_params", "body")
    for name, text in texts_in(value):
        if is_sent and SECRET_NAME.fullmatch(name) and not re.search(r"[${]\{", text):
            return True
        if _SECRET_IN_TEXT.search(text) or (key == "body" and _SECRET_IN_BODY.search(text)):
            return True
        if is_sent and any(secret in text for secret in known_secrets()):
            return True
    return False


def _with_variables(settings: Json) -> Json:
    def value_of(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise UsageError(f"the environment variable {match[1]} is not set. Export it.")
        return os.environ[match[1]]

    given = {key: settings[key] for key in _MAY_HOLD_VARIABLES if key in settings}
    filled: Json = map_texts(lambda text: _VARIABLE.sub(value_of, text), given)
    return settings | filled


def _eval(name: str, settings: Json) -> Eval:
    if not isinstance(settings.get("data"), str):
        raise UsageError('name its file of rows, as in data = "evals/questions.csv".')
    rubrics, criteria = (_listed(settings.get(key)) for key in ("rubrics", "criteria"))
    kind = dict[str, str] if isinstance(criteria, dict) else list[str]
    return Eval(
        name=name,
        data=Path(settings["data"]),
        rubrics=checked("rubrics", rubrics, list[str]) or None,
        criteria=checked("criteria", criteria, kind) or None,
        at_least=_limits("at_least", settings),
        at_most=_limits("at_most", settings),
        source=FileOptions.from_keywords(settings),
        app=AppOptions.from_keywords(settings),
        judging=JudgeOptions.from_keywords(settings),
        calls=CallOptions.from_keywords(settings),
        comparing=DiffOptions.from_keywords(settings),
    )


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value or []


def _limits(key: str, settings: Json) -> Limits:
    given = settings.get(key, {})
    limits: Limits = checked(key, given, dict[str, float] if isinstance(given, dict) else float)
    return limits
