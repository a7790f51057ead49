"""The report of `history`: each metric over time, with what changed between runs."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from judgekit.core.types import Figure
from judgekit.reports import (
    Block,
    Cell,
    Heading,
    Note,
    Plot,
    Report,
    Table,
    counted,
    first_of,
    listed,
)
from judgekit.results.history import FORMAT, PastRun

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RUNS_PRINTED = 20
_WIDTH = 17
_MOST_TICKS = 12


def history_report(runs: Sequence[PastRun], *, page: bool = False) -> Report:
    """A page has every run and a plot. A terminal has the latest runs, and draws in text."""
    blocks: list[Block] = []
    for name in dict.fromkeys(run.eval for run in runs):
        own = [run for run in runs if run.eval == name]
        shown = own if page else own[-_RUNS_PRINTED:]
        metrics = list(dict.fromkeys(metric for run in shown for metric in run.metrics))
        blocks += [Heading(name), _conclusion(own), _table_of_runs(shown, len(own), metrics)]
        for metric in metrics:
            blocks.append(_plot(shown, metric) if page else _drawing(shown, metric))
    if not runs:
        blocks.append(Note("There are no runs yet. To make one: judgekit run"))
    data = {"format": FORMAT, "runs": [{"name": run.name, **asdict(run)} for run in runs]}
    return Report("History", blocks, data)


def _conclusion(runs: Sequence[PastRun]) -> Note:
    failed = sum(not run.passed for run in runs)
    text = f"{counted(len(runs), 'run')}, of which {failed:,} failed. "
    moved = [run for run in runs if run.changes]
    if not moved:
        text += "No grade has moved by more than chance from one run to the next"
        if unlike := [run.name for run in runs if run.judge_changed or run.data_changed]:
            text += f", but a new judge or new data may hide a move in {listed(unlike)}"
        return Note(f"{text}.")
    last = moved[-1]
    where = f"{last.name}, at commit {_commit(last)}" if last.commit else last.name
    return Note(f"{text}The last change beyond chance was in {where}: {_moves(last)}.")


def _commit(run: PastRun) -> str:
    if not run.commit:
        return ""
    return f"{run.commit[:7]} + edits" if run.uncommitted else run.commit[:7]


def _moves(run: PastRun) -> str:
    return ", ".join(f"{metric} {verdict}" for metric, verdict in run.changes.items())


def _events(run: PastRun) -> Iterator[str]:
    if run.changes:
        yield _moves(run)
    if run.system_failed:
        yield f"the app failed on {counted(run.system_failed, 'row')}"
    if run.judge_failed:
        yield f"the judge failed on {counted(run.judge_failed, 'row')}"
    if run.judge_changed:
        yield "the judge or rubric changed"
    if run.data_changed:
        yield "the data changed"
    if run.accepted:
        yield "accepted"


def _figure(run: PastRun, metric: str) -> Figure:
    found = run.metrics.get(metric, {})
    interval = found.get("ci")
    return Figure(found.get("value"), interval and (interval[0], interval[1]), found.get("n", 0))


def _table_of_runs(runs: Sequence[PastRun], total: int, metrics: Sequence[str]) -> Table:
    rows: list[list[Cell]] = []
    for run in runs:
        when, gate = run.time[:16].replace("T", " "), "passed" if run.passed else "FAILED"
        figure = _figure(run, metrics[0])
        rows.append([run.name, when, _commit(run), gate, figure, "; ".join(_events(run))])
    title = first_of("Runs", len(runs), total).replace("first", "last")
    headings = ["Run", "Time (UTC)", "Commit", "Gate", metrics[0], "What changed"]
    return Table(headings, rows, title, main=True)


def _drawing(runs: Sequence[PastRun], metric: str) -> Table:
    figures = [_figure(run, metric) for run in runs]
    ends = [end for figure in figures for end in figure.ci or ()]
    low, high = min(ends, default=0), max(ends, default=0)

    def place(value: float) -> int:
        if high <= low:
            return _WIDTH
        return round((value - low) / (high - low) * (2 * _WIDTH))

    rows: list[list[Cell]] = []
    for run, figure in zip(runs, figures, strict=True):
        line = ["·"] * (2 * _WIDTH + 1)
        if figure.ci and figure.value is not None:
            for index in range(place(figure.ci[0]), place(figure.ci[1]) + 1):
                line[index] = "─"
            line[place(figure.value)] = "●"
        rows.append([run.name, figure, "".join(line), run.changes.get(metric, "")])
    headings = ["Run", "Mean", f"From {low:.3g} to {high:.3g}", "Beyond chance"]
    return Table(headings, rows, metric, digits=5 if metric == "cost" else 3)


def _plot(runs: Sequence[PastRun], metric: str) -> Plot:
    figures = [_figure(run, metric) for run in runs]

    def draw(axes: "Axes") -> None:
        for place, (run, figure) in enumerate(zip(runs, figures, strict=True)):
            if run.judge_changed:
                axes.axvline(place - 0.5, color="#888888", linestyle="--", label="new judge")
            if run.data_changed:
                axes.axvline(place - 0.5, color="#888888", linestyle=":", label="new data")
            if figure.ci and figure.value is not None:
                is_real = metric in run.changes
                colour, label = ("C1", "beyond chance") if is_real else ("C0", None)
                axes.plot([place, place], figure.ci, color=colour, linewidth=2)
                axes.plot(place, figure.value, "D" if is_real else "o", color=colour, label=label)
        step = 1 + len(runs) // _MOST_TICKS
        axes.set_xticks(range(0, len(runs), step), [str(run.number) for run in runs[::step]])
        axes.set(xlabel="Run", ylabel=metric[:24], xlim=(-0.7, len(runs) - 0.3))
        handles, labels = axes.get_legend_handles_labels()
        if legend := dict(zip(labels, handles, strict=True)):
            axes.legend(legend.values(), legend, ncols=3, loc="lower right", bbox_to_anchor=(1, 1))

    summary = f"With 95% intervals. It went from {figures[0]:.3g} to {figures[-1]:.3g}."
    return Plot(metric, summary, draw)
