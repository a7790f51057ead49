"""The one summary of a run of several evals: for a terminal, a pull request, JSON and JUnit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from judgekit.analysis.difference.report import changed_rows
from judgekit.analysis.gates import regressions
from judgekit.core.types import Json
from judgekit.project.evals import EvalOutcome
from judgekit.reports import (
    Block,
    Cell,
    Heading,
    Note,
    Report,
    Table,
    counted,
    describe_usage,
    dollars,
    first_of,
    grade_text,
    listed,
    printable,
)
from judgekit.results import ResultsFile

FORMAT = 1
JUNIT_OPENING = '<testsuites name="judgekit"'
_UNITS = {"latency": "latency (s)", "cost": "cost ($ for 1,000)"}
_ROWS_SHOWN = 10
_TEXT_SHOWN = 200


def run_report(outcomes: Sequence[EvalOutcome]) -> Report:
    rows = [row for outcome in outcomes for row in _metric_rows(outcome)]
    columns = ["Eval", "Metric", "Mean", "Change from baseline", "Verdict", "Limit"]
    used = [place for place in range(len(columns)) if any(row[place] for row in rows)]
    table = Table([columns[n] for n in used], [[row[n] for n in used] for row in rows], main=True)
    blocks: list[Block] = [_conclusion(outcomes), table]
    for outcome in outcomes:
        blocks += _details(outcome)
    data = {
        "format": FORMAT,
        "passed": all(each.passed for each in outcomes),
        "evals": {each.name: _as_json(each) for each in outcomes},
    }
    return Report("Evals", blocks, data)


def _conclusion(outcomes: Sequence[EvalOutcome]) -> Note:
    if failed := [each.name for each in outcomes if each.objections]:
        return Note(f"Failed: {listed(failed)}.", "bad")
    if stopped := [each.name for each in outcomes if each.graded.stopped]:
        return Note(f"Not finished: {listed(stopped)}.", "warning")
    passed = f"Passed: {listed([each.name for each in outcomes])}."
    worse = [each.name for each in outcomes if each.paired and each.paired.verdict == "worse"]
    if worse and not any(each.accepted for each in outcomes):
        return Note(f"{passed} Worse than the baseline all the same: {listed(worse)}.", "warning")
    return Note(passed, "good")


def _metric_rows(outcome: EvalOutcome) -> Iterator[list[Cell]]:
    summary, missed = outcome.summary, {g.metric for g in outcome.gates if g.objections}
    for name, figure in summary.figures.items():
        difference = outcome.paired.metrics.get(name) if outcome.paired else None
        limit = ""
        if name in outcome.thresholds and outcome.gates:
            limit = f"{outcome.thresholds[name]}: {'missed' if name in missed else 'met'}"
        if figure is summary.measures.get(name):
            if name == "cost":
                figure = figure.scaled(1000)
            name = _UNITS[name]
        change: list[Cell] = [difference.figure, difference.verdict] if difference else [None, ""]
        yield [outcome.name, name, figure, *change, limit]


def _details(outcome: EvalOutcome) -> Iterator[Block]:
    summary = outcome.summary
    yield Heading(outcome.name)
    if outcome.graded.stopped:
        yield Note(f"The run stopped. {outcome.graded.stopped}", "bad")
    for text in outcome.objections:
        yield Note(f"Failed: {text}.", "bad")
    yield from (Note(text) for text in outcome.notes)
    yield from (Note(text, "warning") for text in _warnings(outcome))
    if len(outcome.gates) == 1 and not (outcome.notes or outcome.objections):
        yield Note("It has no gate on its grades. Add at_least or fail_on.")
    yield from _tables_of_rows(outcome)
    for block in outcome.graded.report.blocks:  # Slices, trials, and why rows are unscored.
        if isinstance(block, Table) and block.title != "By criterion":
            yield replace(block, main=False)
    judges = listed(list(dict.fromkeys(each.judge for each in summary.metrics.values())))
    yield Note(
        f"{counted(summary.first.n, 'row')}, {summary.unscored}. Judged by {judges}, at a cost of "
        f"{dollars(outcome.usage.cost)} ({describe_usage(outcome.usage)}). To read them: "
        f"judgekit review {outcome.run_name if outcome.gates else outcome.rows}",
        "muted",
    )


def _warnings(outcome: EvalOutcome) -> list[str]:
    found = list(outcome.graded.warnings)
    for gate in outcome.gates:
        if gate.metric and not gate.objections:
            threshold = outcome.thresholds[gate.metric]
            figure = outcome.summary.figures[gate.metric]
            if not all(map(threshold.met_by, figure.ci or ())):
                found.append(
                    f"The mean of {gate.metric} is {threshold}, but its interval reaches past that "
                    "limit. More rows would settle it."
                )
    if outcome.paired:
        found += outcome.paired.warnings
    return found


def _tables_of_rows(outcome: EvalOutcome) -> Iterator[Table]:
    """The rows that got worse. Where none did and a limit is missed, those that miss it most."""
    if outcome.paired:
        worse = changed_rows(outcome.paired, list(outcome.paired.metrics), only_losses=True)
        if worse.rows:
            rows = [[_short(cell) for cell in row] for row in worse.rows]
            yield replace(worse, rows=rows, views=None)
            return
    for gate in outcome.gates:
        if gate.objections and gate.metric and gate.metric in outcome.summary.metrics:
            yield _rows_that_miss(outcome, gate.metric)


def _rows_that_miss(outcome: EvalOutcome, metric: str) -> Table:
    threshold, values = outcome.thresholds[metric], outcome.summary.table.column(metric).values
    beyond = np.nan_to_num(np.maximum(threshold.least - values, values - threshold.most))
    missing = [row for row in np.argsort(-beyond, kind="stable").tolist() if beyond[row] > 1e-9]
    shown, file = missing[:_ROWS_SHOWN], ResultsFile.open(outcome.rows, {})
    records: dict[int, dict[str, Cell]] = {}
    for index, row in enumerate(file.rows(max(shown, default=-1) + 1)):
        if index in shown:
            texts, verdict = file.texts(row.source), row.verdicts[metric]
            records[index] = {
                "Id": row.id,
                "Grade": grade_text(verdict),
                "Question": _short(texts["question"]),
                "Reference": _short(texts["reference"]),
                "Answer": _short(texts["prediction"]),
                "Reason": _short(verdict.reason),
            }
    title = first_of(f"Rows that miss the limit on {metric}", len(shown), len(missing))
    return Table.of_records([records[index] for index in shown], title)


def _short(cell: Cell) -> Cell:
    if isinstance(cell, str) and len(cell) > _TEXT_SHOWN:
        return f"{cell[:_TEXT_SHOWN]}…"
    return cell


def _worse_ids(outcome: EvalOutcome) -> list[str]:
    if (paired := outcome.paired) is None:
        return []
    is_worse = np.zeros(len(paired.new_rows), bool)
    for difference in paired.metrics.values():
        if difference.better != "unstated":
            is_worse |= regressions(replace(difference, margin=0))
    rows = np.sort(paired.new_rows[is_worse & (paired.new_rows >= 0)])
    return list(dict.fromkeys(paired.new.ids[row] for row in rows))


def _as_json(outcome: EvalOutcome) -> Json:
    summary = outcome.summary
    return {
        "passed": outcome.passed,
        "metrics": {name: figure.to_dict() for name, figure in summary.figures.items()},
        "n": summary.first.n,
        **summary.unscored.to_dict(),
        "cost": outcome.usage.cost,
        "gates": {gate.name: not gate.objections for gate in outcome.gates},
        "objections": outcome.objections,
        "worse_rows": _worse_ids(outcome),
        "diff": outcome.paired and outcome.paired.to_dict(),
        "accepted": outcome.accepted,
        "run": outcome.run_name,
        "results": str(outcome.rows),
        "notices": outcome.notes,
        "warnings": _warnings(outcome),
        "stopped": outcome.graded.stopped,
    }


def junit_xml(outcomes: Sequence[EvalOutcome]) -> str:
    """A suite for each eval, and a case for each of its gates."""
    root = Element("testsuites", name="judgekit")
    for outcome in outcomes:
        suite = SubElement(root, "testsuite", name=outcome.name)
        details = Report(outcome.name, list(_details(outcome))[1:]).text()
        for gate in outcome.gates:
            case = _test_case(suite, gate.name)
            if gate.objections:
                message = _in_xml("; ".join(gate.objections))
                SubElement(case, "failure", message=message).text = _in_xml(details)
        if outcome.lacks_baseline:
            case = _test_case(suite, "against the baseline")
            SubElement(case, "skipped", message="There is no baseline.")
        if stopped := outcome.graded.stopped:
            SubElement(_test_case(suite, "finishes"), "error", message=_in_xml(stopped))
    for element in (root, *root):
        for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(name, str(len(list(element.iter(tag)))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _test_case(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=_in_xml(name))


def _in_xml(text: str) -> str:
    """XML 1.0 has no way to write control characters, or these two."""
    return printable(text).replace("\ufffe", "").replace("\uffff", "")
