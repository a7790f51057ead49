"""The file of verdicts beside a test module. Each test keeps its own, so it replays what it saw."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from judgekit.core.errors import DataError
from judgekit.core.types import Case, Json, Verdict, digest, to_json
from judgekit.datasets import write_text
from judgekit.pytest_plugin.config import FOLDER
from judgekit.results.migrations import upgraded_parts

FORMAT = 1
Entries = dict[str, Json]
"""By key: the names of the judge and the rubric, the texts in brief, and the `verdict`."""


class RecordingKey(NamedTuple):
    """Hashes of all that decides a verdict. An old answer and a new one sort side by side."""

    question: str
    answer: str
    rubric: str
    judge: str

    @classmethod
    def of(cls, case: Case, rubric: str, judge: str) -> "RecordingKey":
        """`rubric` and `judge` are fingerprints."""
        turns = tuple(replace(t, prediction=None, answer_a=None, answer_b=None) for t in case.turns)
        asked = replace(case, prediction=None, answer_a=None, answer_b=None, turns=turns)
        return cls(asked.fingerprint[:8], case.fingerprint[:16], rubric[:8], digest(judge)[:8])

    def __str__(self) -> str:
        return "-".join(self)

    def changes_from(self, other: str) -> list[str] | None:
        """The parts that differ from another key; None if that is for another question."""
        if not other.startswith(self.question):
            return None
        parts = zip(self._fields, self, other.split("-"), strict=False)
        return [name for name, ours, theirs in parts if ours != theirs]


def recording_of(module: Path) -> Path:
    return module.parent / FOLDER / f"{module.stem}.json"


def read_recording(path: Path) -> dict[str, Entries]:
    """Each test's entries; empty if there is no file yet."""
    try:
        content = json.loads(path.read_bytes())
        if (version := content["format"]) == FORMAT:
            return {
                test: {key: _checked(entry) for key, entry in entries.items()}
                for test, entries in content["tests"].items()
            }
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise DataError(f"Cannot read the recording {path}: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        place = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise DataError(
            f"The recording {path} is damaged{place}, perhaps by a merge. Take either side's "
            "version of it, or delete it, and run the tests to record what is missing."
        ) from None
    raise DataError(f"The recording {path} is in format {version}. Upgrade judgekit to read it.")


def write_recording(path: Path, tests: Mapping[str, Entries]) -> None:
    """A recording with nothing left in it is deleted."""
    kept = {test: dict(sorted(tests[test].items())) for test in sorted(tests) if tests[test]}
    if kept:
        write_text(path, to_json({"format": FORMAT, "tests": kept}, indent=2) + "\n")
    elif path.exists():
        path.unlink()
        if not any(path.parent.iterdir()):
            path.parent.rmdir()


def _checked(entry: Json) -> Json:
    verdict = Verdict.from_dict(upgraded_parts(entry["verdict"]))
    if verdict.error or (verdict.applies and type(verdict.value) not in (int, float)):
        raise ValueError("a failure is never recorded")
    return entry
