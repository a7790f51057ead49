"""The report of a grading, and what a dry run shows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from judgekit.core.types import Case, Json, Usage, Verdict
from judgekit.grading.summary import MetricSummary, RunSummary
from judgekit.models import Runtime
from judgekit.reports import (
    NO_GRADE_HEADINGS,
    Bars,
    Block,
    Cell,
    Heading,
    Note,
    Report,
    RowView,
    Table,
    Tile,
    Tiles,
    counted,
    describe_usage,
    dollars,
    failures_among,
    first_of,
    grade_text,
    in_words,
)
from judgekit.reports.glossary import GRADING
from judgekit.results import headed
from judgekit.rubrics import ABILITIES


class ShownRow(NamedTuple):
    id: str
    texts: Mapping[str, str]
    verdicts: Mapping[str, Verdict]
    slices: Mapping[str, str]
    case: Case | None
    """All that the judges saw. It is kept for the worst rows alone."""


_OUTCOMES = {"a": "a wins", "b": "b wins", "tie": "declared tie", "flip": "flip between orders"}
_CAUSES_SHOWN = 5


def grading_report(
    run: RunSummary,
    rows: Sequence[ShownRow] = (),
    *,
    notices: Sequence[str] = (),
    warnings: bool = True,
    data: Json | None = None,
    page: bool = False,
) -> Report:
    """Builds the report. The rows of a `page` come worst first.

    Without `warnings`, it leaves to the caller what belongs on standard error.
    """
    first, several = run.first, len(run.rubrics) > 1
    headline = "Win rate of a" if first.positions else "Mean"
    blocks: list[Block] = [*_winner(first), Tiles(list(_tiles(run, headline)))]
    if first.stopped and warnings:
        blocks.append(Note(f"The run stopped. {first.stopped}", "bad"))
    blocks += _unscored(run, headline)
    if warnings:
        blocks += [Note(warning, "warning") for warning in run.warnings]
    blocks += _several(run) if several else _one(first, headline)
    for each in run.rubrics or [first]:
        blocks += [*_shares(each), *_trials(each, several=several)]
    if not all(each.shares for each in run.metrics.values()):
        blocks += [_by(run, column, headline) for column in first.by]
    causes = [
        (count, f"{each.metric.name}: {cause}" if several else cause)
        for each in run.rubrics or [first]
        for cause, count in list(each.causes.items())[:_CAUSES_SHOWN]
    ]
    kinds = sum(len(each.causes) for each in run.rubrics or [first])
    blocks.append(
        Table(["Rows", "Cause"], causes, first_of("Why rows are unscored", len(causes), kinds))
    )
    blocks += [Note(notice, "muted") for notice in notices]
    if rows:
        blocks.append(_rows(rows, run, "Rows, worst first" if page else "Rows"))
    subject = first.metric.name
    if first.metric.scale:
        subject += f" ({first.metric.scale})"
    if several:
        subject = ", ".join(each.metric.name for each in run.rubrics)
    judges = " and ".join(dict.fromkeys(each.judge for each in run.metrics.values()))
    if run.app:
        subject = f"{run.app} on {subject}"
    title, caveat = f"{subject}, judged by {judges}", failures_among(run.unscored, first.n)
    conclusion = ""
    if not isinstance(blocks[0], Note):
        conclusion = "\n".join(_conclusion(each, several) for each in run.rubrics or [first])
    terms = dict(GRADING)
    if "mmrc" in run.metrics:
        terms.update({code: f"{name.capitalize()}." for code, name in ABILITIES.items()})
    return Report(title, blocks, run.to_dict() | (data or {}), caveat, conclusion, terms)


def _conclusion(summary: MetricSummary, is_one_of_several: bool) -> str:
    metric, mean = summary.metric, summary.mean
    opening = f"{metric.name}: " if is_one_of_several else ""
    if summary.shares and mean.n:
        name, share = max(summary.shares.items(), key=lambda item: item[1].value or 0)
        return f"{opening}The commonest category is “{name}”, at {in_words(share, '.0%')}."
    if mean.value is None:
        return f"{opening}No row has a grade, so there is no result."
    if summary.positions:
        return f"{opening}Answer a takes {in_words(mean, '.0%')} of the points."
    answers, scale = counted(mean.n, "scored answer"), metric.scale
    if scale and set(scale.values) == {0, 1} and not (summary.rubric and summary.rubric.parts):
        label = next(level.label for level in scale.levels if level.value == 1)
        if label and set(summary.distribution) <= {level.label for level in scale.levels}:
            return f"{opening}Of {answers}, the share graded “{label}” is {in_words(mean, '.0%')}."
    text = f"{opening}The mean grade of {answers} is {in_words(mean)}."
    if scale:
        text += f" The scale runs from {scale.low:g} to {scale.high:g}"
        text += "." if metric.better == "unstated" else f", and {metric.better} is better."
    return text


def _winner(summary: MetricSummary) -> Iterator[Block]:
    rate, interval = summary.mean.value, summary.mean.ci
    if not summary.positions or rate is None or interval is None:
        return
    side, share = ("a", rate) if rate > 0.5 else ("b", 1 - rate)
    if summary.winner:
        yield Note(
            f"Answer {side} wins: it takes {share:.0%} of the points, more than chance.", "good"
        )
        return
    if interval[0] <= 0.5 <= interval[1]:
        doubt = f"a takes {rate:.0%} of the points, which may be chance"
    elif summary.in_one_order:
        doubt = (
            f"{side} takes {share:.0%} of the points, but the judge saw each pair in one order "
            "only, and may favour a position"
        )
    else:
        doubt = (
            f"{side} takes {share:.0%} of the points, but the unscored pairs could overturn that"
        )
    yield Note(f"Neither wins: {doubt}.", "warning")


def _tiles(run: RunSummary, headline: str) -> Iterator[Tile]:
    first, several = run.first, len(run.rubrics) > 1
    for each in run.rubrics or [first]:
        if each.mean.n and not each.shares:
            yield Tile.of(each.metric.name if several else headline, each.mean)
    if first.positions and first.mean.n and not several:
        yield Tile.of("At equal length", first.positions.length_controlled)
        yield Tile.of("Position consistency", first.positions.consistency)
        yield Tile.of("First slot's share", first.positions.first_slot)
    if first.spread and not several:
        yield Tile.of("Spread of votes", first.spread)
    if first.escalated and not several:
        yield Tile.of("Share escalated", first.escalated)
    grouped = f", in {counted(first.groups, 'group')}" if first.groups < first.n else ""
    scored = f"{first.n - sum(run.unscored):,} of {first.n:,}"
    why = str(run.unscored)
    if first.stopped and not any(each.causes for each in run.metrics.values()):
        why = "the rest are not graded yet"
    yield Tile("Scored in full" if several else "Scored", scored, f"{why}{grouped}")
    if latency := run.measures.get("latency"):
        yield Tile.of("Latency in seconds", latency)
    if cost := run.measures.get("cost"):
        yield Tile.of("App's dollars for a row", cost, digits=5)
    label = "Judge's cost" if run.app else "Cost"
    yield Tile(label, dollars(run.usage.cost), describe_usage(run.usage))


def _unscored(run: RunSummary, headline: str) -> Iterator[Block]:
    for each in run.rubrics or [run.first]:
        name = f"{each.metric.name}: " if len(run.rubrics) > 1 else ""
        if each.failed and each.mean.n:
            low, high = each.possible
            failures = each.unscored._replace(not_applicable=0)
            retry = (
                " Run again to retry the judge." if failures.judge_failed > each.declined else ""
            )
            doubt = f"the {headline.lower()} could be anything from {low:.3f} to {high:.3f}"
            if each.shares:
                doubt = (
                    f"a share could move by up to {each.failed / (each.failed + each.mean.n):.3f}"
                )
            but = " but pass^k" if each.trials and failures.system_failed else ""
            yield Note(
                f"{name}{each.mean.n:,} of {each.n:,} scored: {failures}. Those are left out of "
                f"every figure{but}: with them, {doubt}.{retry}",
                "warning",
            )
        if count := each.unscored.not_applicable:
            what = "nothing to grade"
            if each.rubric and each.rubric.parts:
                what = "no passage to check" if each.lacks_passages else "no claim to check"
            yield Note(
                f"{name}In {count:,} of {counted(each.n, 'row')} there is {what}. Such a row has "
                "no grade, and is in no mean.",
                "warning" if 2 * count > each.n else "plain",
            )


def _one(summary: MetricSummary, headline: str) -> Iterator[Block]:
    if summary.mean.n and not summary.shares:
        names = _OUTCOMES if summary.positions else {}
        counts = [(names.get(name, name), count) for name, count in summary.distribution.items()]
        yield Bars("Outcomes" if summary.positions else "Grades", counts)
    for kind, parts in summary.parts.items():
        rows = [(name, figure, figure.n) for name, figure in parts.items()]
        noun = "Turn" if kind == "turns" else "Criterion"
        yield Table([noun, headline, "Scored"], rows, f"By {noun.lower()}")


def _shares(summary: MetricSummary) -> Iterator[Block]:
    if not (summary.shares and summary.mean.n):
        return
    name, shares = summary.metric.name, summary.shares
    rows: list[list[Cell]] = [[n, summary.distribution[n], share] for n, share in shares.items()]
    yield Table(["Category", "Rows", "Share"], rows, f"Shares of {name}", main=not summary.by)
    for column, slices in summary.by.items():
        rows = [[value, *part.shares.values(), part.mean.n] for value, part in slices.items()]
        yield Table([column, *shares, "Scored"], rows, f"By {column}", digits=2, main=True)


def _trials(summary: MetricSummary, *, several: bool) -> Iterator[Block]:
    if summary.trials is None:
        return
    every, any_ = summary.trials
    rows: list[list[Cell]] = [[k, every[k], any_[k], every[k].n] for k in every]
    headings = ["Trials (k)", "All pass (pass^k)", "Any passes (pass@k)", "Tasks"]
    subject = f" on {summary.metric.name}" if several else ""
    yield Table(headings, rows, f"If each task is tried k times{subject}")


def _several(run: RunSummary) -> Iterator[Block]:
    criteria = [
        (n, each.mean, each.mean.n) for n, each in run.metrics.items() if each.metric.criterion
    ]
    yield Table(["Criterion", "Mean", "Scored"], criteria, "By criterion")
    for each in run.rubrics:
        if each.mean.n and not each.shares:
            yield Bars(f"Grades for {each.metric.name}", list(each.distribution.items()))


def _by(run: RunSummary, column: str, headline: str) -> Table:
    shown = {
        name: each
        for name, each in run.metrics.items()
        if (each.metric.is_rubric or each.metric.criterion) and not each.shares
    }
    kinds = [place for place, count in enumerate(run.first.unscored) if count]
    rows: list[list[Cell]] = []
    for value, part in next(iter(shown.values()), run.first).by[column].items():
        if len(shown) > 1:
            rows.append([value, *(each.by[column][value].mean for each in shown.values()), part.n])
        else:
            rows.append([value, part.mean, part.mean.n, *(part.unscored[n] for n in kinds)])
    headings = [headline, "Scored", *(NO_GRADE_HEADINGS[n] for n in kinds)]
    if len(shown) > 1:
        headings = [*shown, "Rows"]
    return Table([column, *headings], rows, f"By {column}", main=True)


def _rows(rows: Sequence[ShownRow], run: RunSummary, title: str) -> Table:
    names = [each.metric.name for each in run.rubrics or [run.first]]
    records = []
    levels: dict[str, dict[str, float]] = {}
    for id_, texts, verdicts, slices, _ in rows:
        if len(names) == 1:
            grades = {"Grade": grade_text(verdicts[names[0]])}
            reason = explanation(verdicts[names[0]])
        else:
            grades = {name: grade_text(verdicts[name]) for name in names}
            reason = "\n".join(f"{name}: {explanation(verdicts[name])}" for name in names)
        for name, (column, text) in zip(names, grades.items(), strict=True):
            is_ordered = not run.metrics[name].shares
            if is_ordered and verdicts[name].label and (value := verdicts[name].value) is not None:
                levels.setdefault(column, {})[text] = value
        rest = {**headed(texts), "Reason": reason}
        sliced = {k: value for k, value in slices.items() if k not in ("Id", *grades, *rest)}
        records.append({"Id": id_, **grades, **sliced, **rest})
    rubrics = {name: run.metrics[name].rubric for name in names}
    recall = [name for name, each in rubrics.items() if each and each.parts == "reference-claims"]

    def views() -> Iterator[list[RowView]]:
        for id_, _, verdicts, slices, case in rows:
            if case is None:
                return
            yield [RowView(f"Row {id_}", case, {n: verdicts[n] for n in names}, slices, recall)]

    table = Table.of_records(records, first_of(title, len(rows), run.first.n), ["Reason"])
    others = ""
    if len(rows) < run.first.n:
        others = "For the other rows, write them all with --out, and open that in judgekit review."
    return replace(table, views=views, levels=levels, rest=others)


def explanation(verdict: Verdict, grade: Callable[[Verdict], str] = grade_text) -> str:
    """The reason or the error, and then a line for each turn, criterion, claim or item."""
    own = [part.reason for part in verdict.criteria.values()]
    reason = None if own and all(own) else verdict.reason  # It is the criteria's, joined.
    lines = [verdict.error or reason, verdict.raw and f"Its reply: {verdict.raw}"]
    # A long list may be cut short, so the claims that fail come first.
    for part in sorted(verdict.details, key=lambda part: part.kind == "claim" and bool(part.value)):
        if part.kind != "turn" or len(verdict.turns) > 1:
            name = f"turn {part.name}" if part.kind == "turn" else (part.name or "").rstrip(".")
            lines.append(f"{name}: {grade(part)}. {part.error or part.reason or ''}".strip())
    return "\n".join(filter(None, lines))


def dry_run_report(
    title: str, n: int, usage: Usage, runtime: Runtime, notes: Sequence[str] = ()
) -> Report:
    """`usage` is the sum over a run whose runtime had `dry_run` set."""
    prompt = [
        {"role": message.role, "content": message.text, "images": len(message.images)}
        for message in runtime.first_prompt
    ]
    blocks: list[Block] = []
    for message in runtime.first_prompt:
        pictures = "".join(f"\n[image: {image.name}]" for image in message.images)
        blocks += [Heading(message.role), Note(message.text + pictures, "verbatim")]
    if not prompt:
        blocks.append(Note("No language model is called, so there is no prompt to show."))
    tokens = f"about {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
    priced = "before retries" if usage.cost is not None else "give it with --price IN,OUT"
    blocks += [
        Heading("Estimate"),
        *(Note(note, "warning") for note in notes),
        Tiles(
            [
                Tile("Rows", f"{n:,}", "all checked"),
                Tile("Calls", f"{usage.calls:,}", f"{tokens}; {usage.cached:,} more are cached"),
                Tile("Cost", dollars(usage.cost), priced),
            ]
        ),
    ]
    data = {"dry_run": True, "n": n, **usage.to_dict(), "notes": list(notes), "prompt": prompt}
    return Report(f"Dry run of {title}: nothing was sent", blocks, data)
