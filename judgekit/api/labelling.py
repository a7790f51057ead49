"""`label` and `review`, and what they return."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from judgekit.analysis.labelling import LabelSheetJob
from judgekit.api.calls import Result, public, run_job
from judgekit.api.inputs import is_path
from judgekit.api.outputs import Location
from judgekit.benchmarks.results import BenchResult
from judgekit.benchmarks.run_file import open_path
from judgekit.core.errors import UsageError
from judgekit.core.options import ReviewOptions, SheetOptions
from judgekit.datasets import by_field, map_columns
from judgekit.results import JobResult
from judgekit.results.history import path_or_past_run

if TYPE_CHECKING:
    from judgekit.review_page.serving import ReviewServer


class LabelSheet(Result):
    """The sheet at `path` holds `chosen` of the `n` rows."""

    def __init__(self, result: JobResult) -> None:
        super().__init__(result)
        data = result.report.data
        self.path = Path(data["sheet"])
        self.n: int = data["n"]
        self.chosen: int = data["chosen"]

    def __fspath__(self) -> str:
        return str(self.path)


def label_job(
    results: Path, out: Path, options: SheetOptions, columns: Mapping[str, str] | None
) -> LabelSheetJob:
    chosen = by_field(columns)
    file = open_path(results, chosen)
    map_columns(file.table, (), chosen)
    return LabelSheetJob(file, out, options)


@public(SheetOptions)
def label(
    results: Location | BenchResult,
    out: Location = "to-label.csv",
    *,
    columns: Mapping[str, str] | None = None,
    **options: Any,
) -> LabelSheet:
    """Write a blind sheet of the rows of a results file that are most worth labelling.

    Once people have filled it in, give the sheet to `calibrate`.
    """
    job = label_job(_saved(results), Path(out), SheetOptions.from_keywords(options), columns)
    return run_job(LabelSheet, job, {})


def start_review(
    results: Sequence[Path], options: ReviewOptions, columns: Mapping[str, str] | None
) -> "ReviewServer":
    from judgekit.review_page.files import ReviewedFile
    from judgekit.review_page.server import ReviewApp
    from judgekit.review_page.serving import ReviewServer

    paths = dict.fromkeys(map(path_or_past_run, results))
    files = [ReviewedFile(path, by_field(columns), options) for path in paths]
    return ReviewServer(ReviewApp(files, options), options.port, browse=options.open)


@public(ReviewOptions)
def review(
    results: Location | BenchResult | Sequence[Location | BenchResult],
    *more: Location | BenchResult,
    columns: Mapping[str, str] | None = None,
    **options: Any,
) -> "ReviewServer":
    """Serve the page for reading and labelling results files, in the background, on this machine.

    It returns at once, with the page's `url`. In a script, `wait()` serves it until Ctrl-C.
    """
    given = [*results, *more] if isinstance(results, list | tuple) else [results, *more]
    if not given:
        raise UsageError("Name a results file to review.")
    return start_review(list(map(_saved, given)), ReviewOptions.from_keywords(options), columns)


def _saved(results: Any) -> Path:
    if isinstance(results, BenchResult):
        return results.run
    if not is_path(results):
        raise UsageError(
            'Labels need a results file to refer to. Write one with save("results.jsonl"), and '
            "give its path."
        )
    return Path(results)
