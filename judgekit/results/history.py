"""A project's past runs: where they are kept, and which one a name means."""

import json
import os
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from judgekit.core import git
from judgekit.core.errors import DataError
from judgekit.core.types import Json, to_json
from judgekit.datasets import write_text

PROJECT_FILE = "judgekit.toml"
OWN_FOLDER = ".judgekit"
FORMAT = 1
_RUN_FILE = re.compile(r"(?P<eval>.+)@(?P<number>\d+)\.jsonl?")
_SHORTEST_HASH = 4


@dataclass(frozen=True, kw_only=True)
class PastRun:
    """One run of one eval. Its graded rows are in a results file of the same name."""

    eval: str
    number: int
    time: str
    commit: str | None
    uncommitted: bool
    """Whether tracked files had changed since that commit."""
    passed: bool
    accepted: bool
    n: int
    system_failed: int
    judge_failed: int
    metrics: Json
    changes: dict[str, str] = field(default_factory=dict)
    """The metrics that moved by more than chance since the run before, each with its verdict."""
    judge_changed: bool = False
    """Or the rubric."""
    data_changed: bool = False

    @property
    def name(self) -> str:
        return f"{self.eval}@{self.number}"


class RunHistory:
    """The runs of the project in the folder `root`."""

    def __init__(self, root: Path) -> None:
        self._root, self._folder = root, root / OWN_FOLDER / "history"

    def runs(self, name: str | None = None) -> list[PastRun]:
        """Those of one eval or of all, oldest first."""
        found = [_read(path) for path in self._folder.glob(f"{name or '*'}@*.json")]
        return sorted(found, key=lambda run: (run.number, run.time))

    def rows_of(self, run: PastRun) -> Path:
        return self._folder / f"{run.name}.jsonl"

    def baseline_of(self, name: str) -> Path:
        return self._root / "baselines" / f"{name}.jsonl"

    def baselines(self) -> list[Path]:
        return list((self._root / "baselines").glob("*.jsonl"))

    def next_number(self) -> int:
        """Evals that are run together share a number."""
        self._folder.mkdir(parents=True, exist_ok=True)
        ignore = self._folder.parent / ".gitignore"
        if not ignore.exists():
            write_text(ignore, "*\n")
        names = (_RUN_FILE.fullmatch(path.name) for path in self._folder.iterdir())
        return 1 + max((int(name["number"]) for name in names if name), default=0)

    def reserve(self, name: str, number: int) -> tuple[int, Path]:
        """An empty file for a run's rows, under the first number that no other process took."""
        while True:
            path = self._folder / f"{name}@{number}.jsonl"
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                number += 1
            else:
                return number, path

    def add(self, run: PastRun) -> None:
        text = to_json({"format": FORMAT, **asdict(run)}, indent=2)
        write_text(self._folder / f"{run.name}.json", f"{text}\n")

    def find(self, name: str) -> Path | None:
        """The rows of `EVAL`, `EVAL@NUMBER`, `EVAL@baseline`, `EVAL@COMMIT` or `COMMIT`."""
        runs = self.runs()
        evals = {run.eval for run in runs}
        eval_name, _, which = name.partition("@")
        if which == "baseline":
            return self.baseline_of(eval_name)
        if eval_name not in evals:
            matching = _at_commit(runs, name)
            if len(names := sorted({run.eval for run in matching})) > 1:
                raise DataError(
                    f"{' and '.join(names)} were run at {name}. Choose one, as in "
                    f"{names[0]}@{name}."
                )
            return self.rows_of(matching[-1]) if matching else None
        matching = own = [run for run in runs if run.eval == eval_name]
        if which:
            matching = [run for run in own if str(run.number) == which] or _at_commit(own, which)
        if not matching:
            raise DataError(f"There is no run {name}. To list them: judgekit history {eval_name}")
        return self.rows_of(matching[-1])


def _at_commit(runs: list[PastRun], revision: str) -> list[PastRun]:
    """The runs of a commit. Any that had further changes count only if there are no others."""
    start = git.commit_of(revision) or revision
    if len(start) < _SHORTEST_HASH:
        return []
    found = [run for run in runs if run.commit and run.commit.startswith(start)]
    return [run for run in found if not run.uncommitted] or found


def _read(path: Path) -> PastRun:
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields.pop("format")) == FORMAT:
            return PastRun(**fields)
    except (OSError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise DataError(f"{path} is damaged. Delete it, and that run is forgotten.") from error
    raise DataError(f"{path} is in history format {version}. Upgrade judgekit.")


def project_root() -> Path | None:
    """The nearest folder with a project file: this one, or one above it."""
    for depth, folder in enumerate([Path.cwd(), *Path.cwd().parents]):
        if (folder / PROJECT_FILE).is_file():
            return Path(*[".."] * depth)
    return None


def path_or_past_run(path: Path) -> Path:
    """The path itself, unless there is no such file and it is the name of a past run."""
    root = project_root()
    if root is None or os.path.lexists(path):
        return path
    return RunHistory(root).find(path.as_posix()) or path
