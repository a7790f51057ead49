"""Running a job, and saving its rows and its report by the one rule for outputs."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from judgekit.core.errors import RunStopped
from judgekit.datasets import check_outputs
from judgekit.reports import Report, check_report_path
from judgekit.results import CommandJob, JobResult, ResultsWriter, destination

Location = str | os.PathLike[str]


class Outputs:
    """Refuses, when it is made, any name at which an output would replace something else.

    `rubrics` are those that the user named, which may be files. `tell` is told where things went.
    """

    def __init__(
        self,
        job: CommandJob,
        tell: Callable[[str], None],
        out: Location | None = None,
        report: Location | None = None,
        *,
        rubrics: Iterable[object] = (),
        dry_run: bool = False,
    ) -> None:
        self._job, self._tell = job, tell
        rows = None if out is None else Path(out)
        self._report = None if report is None else Path(report)
        named = [Path(each) for each in rubrics if isinstance(each, str | os.PathLike)]
        check_outputs([rows, self._report], [*job.inputs, *named])
        if self._report:
            check_report_path(self._report)
        self.writer = ResultsWriter(rows) if rows else None
        if dry_run:
            self.writer, self._report = None, None

    def run(self) -> JobResult:
        with self.keeping_rows():
            return self._job.run(self.writer)

    @contextmanager
    def keeping_rows(self) -> Iterator[None]:
        """Saves the rows so far if the work is cut short, as by Ctrl-C. They are paid for."""
        try:
            yield
        except BaseException:
            self.save_rows(incomplete=True)
            raise

    def save_rows(self, *, incomplete: bool) -> bool:
        """False if they could not be written."""
        try:
            if self.writer:
                self._tell_where(self.writer.finish(incomplete=incomplete), self.writer.path)
        except RunStopped as error:
            self._tell(f"Error: {error}")
            return False
        return True

    def save_report(self, result: JobResult, make: Callable[[], Report]) -> None:
        """A report does not say how many grades it holds, so it is replaced if its rows were."""
        if (path := self._report) is None:
            return
        follows_rows = bool(self.writer and self.writer.replaced)
        # A name with no extension is added to, and so loses nothing.
        incomplete = result.incomplete and not follows_rows and bool(path.suffix)
        chosen = destination(path, result.scored, incomplete=incomplete)
        if chosen:
            make().save(chosen)
        self._tell_where(chosen, path)

    def _tell_where(self, written: Path | None, asked: Path) -> None:
        held_something = asked.is_file() and asked.stat().st_size > 0
        if written == asked:
            self._tell(f"Wrote {written}")
        elif written and not held_something:
            self._tell(f"Wrote {written}, as the run is incomplete.")
        elif written:
            self._tell(f"Wrote {written}, as the run is incomplete, and left {asked} as it was.")
        elif held_something:
            self._tell(f"Left {asked} as it was, since this run gave no grade.")
