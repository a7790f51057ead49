"""The report of a calibration: its tiles, its tables and its JSON."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Literal

from judgekit.analysis.calibration.advice import Advice, Status
from judgekit.analysis.calibration.agreement import disagreeing_rows, disagreements
from judgekit.analysis.calibration.findings import (
    TITLES,
    Analysis,
    Disagreement,
    Figures,
    SliceFigures,
    measure_name,
    percent,
    plain,
    quantity,
)
from judgekit.analysis.calibration.measures import CORRELATIONS, ERRORS
from judgekit.analysis.calibration.plots import plots
from judgekit.analysis.calibration.saving import DISAGREEING
from judgekit.analysis.calibration.study import Study
from judgekit.core.types import Figure, Json, Verdict
from judgekit.reports import (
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
    dollars,
    first_of,
)
from judgekit.reports.glossary import AGREEMENT
from judgekit.reports.names import ShortNames

FORMAT = 1
_TONES: dict[Status, Literal["good", "warning", "bad"]] = {"good": "good", "poor": "bad"}
_RATERS = "Raters with each other"
_WITHIN = {True: "yes", False: "no", None: "cannot tell"}
_CLASS_TITLES = {
    "precision": "Precision",
    "recall": "Recall",
    "mean": "Judge's share",
    "estimate": "True share",
}
_NO_GRADE_TITLES = ("Judge failed", "System failed", "Not applicable")
_ROWS_ON_A_PAGE = 2000
_RATERS_NAMED = 12
Views = Callable[[Sequence[int]], Mapping[int, RowView]]
"""Fetches the whole of some rows."""


def calibration_report(
    study: Study,
    findings: Analysis,
    advice: Advice,
    *,
    page: bool = False,
    views: Views | None = None,
) -> Report:
    """Builds the report. A `page` lists every judge's disagreements, not only the best one's."""
    names = list(findings.judges)
    subject = names[0] if len(names) == 1 else "these judges"
    title = f"Can {subject} be trusted?" if names else "How well do the raters agree?"
    blocks = list(_blocks(study, findings, advice))
    listed = findings.ranking if page else findings.ranking[:1]
    for standing in listed:
        blocks += _disagreement_blocks(study, findings, advice, standing.judge, page, views)
    margin = f"{study.options.margin:g}"
    terms = {
        **AGREEMENT,
        f"within {margin}": (
            f"Its agreement is at most {margin} lower than the raters' or the best judge's, on a "
            "scale where 1 is perfect."
        ),
        "gap to the best": "A judge's agreement less the best one's.",
    }
    return Report(title, blocks, _as_json(study, findings, advice), terms=terms)


def _blocks(study: Study, findings: Analysis, advice: Advice) -> Iterator[Block]:
    yield Note(advice.summary[0], _TONES.get(advice.status, "warning"))
    yield from map(Note, advice.summary[1:])
    yield Tiles(list(_tiles(study, findings)))
    if advice.next_steps:
        yield Heading("What to do next")
        yield from (Note(f"{n}. {step}") for n, step in enumerate(advice.next_steps, 1))
    yield from (Note(warning, "warning") for warning in findings.warnings)
    if pictures := list(plots(study, findings)):
        yield Heading("At a glance")
        yield from pictures
    yield from _choice_tables(study, findings, advice.statuses)
    if study.labelled.any():
        yield from _agreement_tables(study, findings)
    yield from _replacement_tables(study, findings)
    yield from _truth_tables(study, findings)
    yield from _slice_tables(study, findings)


def _tiles(study: Study, findings: Analysis) -> Iterator[Tile]:
    measure = findings.measure
    humans = findings.humans
    if findings.best and study.labelled.any():
        figures = findings.judges[findings.best].figures
        yield Tile.of(f"{TITLES[measure]} of {findings.best}", figures[measure], 2)
    if humans["accuracy"].n:
        yield Tile.of(f"{TITLES[measure]} between raters", humans[measure], 2)
    if study.coding.bounds and study.labelled.any():
        truth = findings.judges[findings.best].figures["estimate"] if findings.best else None
        yield Tile.of(f"True {quantity(study.coding)}", truth or humans["mean"])
    weighted = ", weighted by chance of selection" if study.rows.probabilities is not None else ""
    yield Tile(
        "Labelled",
        f"{int(study.labelled.sum()):,} of {study.rows.size:,}",
        f"by {counted(len(study.raters), 'rater')}{weighted}",
    )


def _as_json(study: Study, findings: Analysis, advice: Advice) -> Json:
    data: Json = plain(findings)
    for name, status in advice.statuses.items():
        data["judges"][name]["status"] = status
        data["judges"][name]["verdict"] = advice.verdicts[name]
        data["judges"][name]["disagreements"] = len(disagreeing_rows(study, study.judges[name]))
    return {
        "format": FORMAT,
        "status": advice.status,
        "summary": list(advice.summary),
        "next_steps": list(advice.next_steps),
        "n": study.rows.size,
        "labelled": int(study.labelled.sum()),
        "raters": list(study.raters),
        "level": study.coding.level,
        "epsilon": study.options.epsilon,
        "margin": study.options.margin,
        "best": findings.best,
        **data,
    }


def _table(title: str, columns: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Iterator[Block]:
    """A table, and under it the reasons for its undefined figures, which would make it wide."""
    figures = (cell for row in rows for cell in row if isinstance(cell, Figure))
    reasons = dict.fromkeys(f.why for f in figures if f.why and f.ci is None)
    bare = [[replace(c, why=None) if isinstance(c, Figure) else c for c in row] for row in rows]
    yield Table(columns, bare, title, digits=2)
    if reasons:
        yield Note(f"Undefined, or without an interval: {'; '.join(reasons)}.", "muted")


def _agreement_tables(study: Study, findings: Analysis) -> Iterator[Block]:
    lines: dict[str, Figures] = {
        s.judge: findings.judges[s.judge].figures for s in findings.ranking
    }
    if findings.humans["accuracy"].n:
        lines[_RATERS] = findings.humans
    if constant := findings.judges and findings.constant:
        lines[f"Always {constant.label}"] = {
            "accuracy": constant.accuracy, "mae": constant.mae, "rmse": constant.rmse
        }  # fmt: skip
    graded = study.coding.level != "nominal"
    tables = {"Labels": ["accuracy", "kappa", "alpha"]}
    if graded:
        tables["Labels"] = ["accuracy", "kappa", "weighted_kappa", "alpha"]
        tables["Distance"] = ["within_one", *ERRORS]
    elif study.coding.bounds:
        tables["Labels"].append("leniency")
    if graded or findings.measure == "spearman":
        tables["Correlation"] = list(CORRELATIONS)
    raters = ", ".join(study.raters[:_RATERS_NAMED])
    if len(study.raters) > _RATERS_NAMED:
        raters += ", …"
    yield Heading("Agreement")
    yield Note(
        f"Raters: {raters}. The level is {study.coding.level}. A judge's figure is the mean of its "
        "agreement with each rater. Leniency is its grade less theirs.",
        "muted",
    )
    for title, wanted in tables.items():
        measures = [m for m in wanted if any(m in figures for figures in lines.values())]
        rows: list[list[Cell]] = [
            [name, *(figures.get(measure) for measure in measures), figures["accuracy"].n]
            for name, figures in lines.items()
            if any(measure in figures for measure in measures)
        ]
        titles = [TITLES[measure] for measure in measures]
        yield from _table(title if len(tables) > 1 else "", ["", *titles, "Rows"], rows)
    yield from _luck_note(findings, "The other figures are as measured.")
    if graded and findings.humans["accuracy"].n:
        measures = [*CORRELATIONS, "mae"]
        rows = [[n, *(j.consensus[m] for m in measures)] for n, j in findings.judges.items()]
        yield from _table("With the raters' mean", ["", *(TITLES[m] for m in measures)], rows)
    rows = [
        [name, found.figures["auc"], _all_digits(found.threshold), found.kappa_at_threshold]
        for name, found in findings.judges.items()
        if found.figures["auc"].value is not None
    ]
    if rows:
        yield from _table(
            "Scores against the labels", ["", "AUC", "Best threshold", "Kappa there"], rows
        )
        yield Note("A threshold chosen on these labels flatters them.", "muted")
    if findings.best:
        yield from _class_table(findings.best, findings.judges[findings.best].classes)


def _luck_note(findings: Analysis, about_the_rest: str) -> Iterator[Note]:
    """Explains why the best judge may show a lower figure than those below it."""
    if findings.ranking and findings.ranking[0].luck:
        yield Note(
            f"The {measure_name(findings.measure)} of {findings.best} is lowered to allow for its "
            f"having been picked as the best. {about_the_rest}",
            "muted",
        )


def _all_digits(number: float | None) -> str | None:
    return None if number is None else f"{number:.15g}"


def _class_table(judge: str, classes: Mapping[str, Figures]) -> Iterator[Block]:
    rows: list[list[Cell]] = [[name, *figures.values()] for name, figures in classes.items()]
    columns = [_CLASS_TITLES[key] for key in next(iter(classes.values()), {})]
    yield from _table(f"By label, for {judge}", ["Label", *columns], rows)


def _replacement_tables(study: Study, findings: Analysis) -> Iterator[Block]:
    if not (findings.judges and findings.constant and findings.humans["accuracy"].n):
        return
    yield Heading("Could it replace a rater?")
    yield Note(
        f"The gap is the judge's {measure_name(findings.measure)} less the raters', on rows with "
        "two labels. The alt-test leaves each rater out in turn and asks whether the judge comes "
        f"as close to the others, given a head start (epsilon) of {study.options.epsilon:g}. It is "
        "passed with a winning rate of 0.5.",
        "muted",
    )
    rows: list[list[Cell]] = []
    for standing in findings.ranking:
        gap = findings.judges[standing.judge].human_gap.difference
        test = findings.judges[standing.judge].alt_test
        rows.append([standing.judge, gap, test.winning_rate, test.advantage, gap.n])
    test = findings.constant.alt_test
    rows.append(
        [f"Always {findings.constant.label}", None, test.winning_rate, test.advantage, None]
    )
    yield from _table("", ["", "Gap", "Winning rate", "Advantage", "Rows"], rows)
    yield from _luck_note(findings, "So is its gap.")


def _choice_tables(
    study: Study, findings: Analysis, statuses: Mapping[str, Status]
) -> Iterator[Block]:
    if len(findings.ranking) < 2:
        return
    title = TITLES[findings.measure]
    yield Heading("Which judge?")
    rows: list[list[Cell]] = [
        [
            s.judge,
            statuses[s.judge],
            s.agreement,
            s.gap,
            _WITHIN[s.within_margin],
            dollars(s.cost_per_1000),
        ]
        for s in findings.ranking
    ]
    columns = ["", "Verdict", title, "Gap to the best", f"Within {study.options.margin:g}"]
    shared = f"On the {findings.ranking[0].agreement.n:,} labelled rows that they share"
    yield from _table(shared, [*columns, "Cost of 1,000 rows"], rows)
    yield from _luck_note(
        findings,
        f"The order and the gaps go by the {findings.ranking[0].plain_agreement:.2f} measured, "
        "and no verdict goes by more than the lowered figure.",
    )
    for curve in findings.useful_escalation:
        rows = [
            [
                percent(p.share),
                p.agreement,
                p.accuracy,
                p.gap,
                f"{p.below:g}",
                dollars(p.cost_per_1000),
            ]
            for p in curve.points
        ]
        columns = [
            "Escalated",
            title,
            "Accuracy",
            "Gap to the second",
            "Below",
            "Cost of 1,000 rows",
        ]
        yield from _table(f"{curve.first}, escalating to {curve.second}", columns, rows)


def _truth_tables(study: Study, findings: Analysis) -> Iterator[Block]:
    if not (study.coding.bounds and findings.judges):
        return
    titles, counts = _ungraded_counts(study)
    rows: list[list[Cell]] = []
    if not study.labelled.any():
        for name, found in findings.judges.items():
            rows.append([name, found.scored, *counts[name], found.figures["mean"]])
        yield Table(["", "Rows", *titles, "Judge's own"], rows)
        return
    yield Heading(f"The true {quantity(study.coding)}")
    for standing in findings.ranking:
        name = standing.judge
        found = findings.judges[standing.judge]
        means = found.figures["estimate"], found.figures["mean"]
        rows.append([name, *means, found.scored, *counts[name]])
    alone = findings.humans["mean"]
    rows.append(["The labels alone", alone, None, alone.n, *[None] * len(titles)])
    yield from _with_three_digits(
        _table("", ["", "Corrected", "Judge's own", "Rows", *titles], rows)
    )


def _ungraded_counts(study: Study) -> tuple[list[str], dict[str, list[int]]]:
    """A title for each reason that some row has no grade, and each judge's counts under them."""
    titles: list[str] = []
    counts: dict[str, list[int]] = {name: [] for name in study.judges}
    for place, title in enumerate(_NO_GRADE_TITLES):
        if any(judge.unscored[place] for judge in study.judges.values()):
            titles.append(title)
            for name, judge in study.judges.items():
                counts[name].append(judge.unscored[place])
    return titles, counts


def _with_three_digits(blocks: Iterator[Block]) -> Iterator[Block]:
    return (replace(block, digits=3) if isinstance(block, Table) else block for block in blocks)


def _slice_tables(study: Study, findings: Analysis) -> Iterator[Block]:
    if findings.by or findings.by_length:
        yield Heading(f"Slices, for {findings.best or 'the raters'}")
    if findings.by_length:
        yield from _slice_table(study, findings, "Characters", findings.by_length)
    for column, parts in findings.by.items():
        yield from _slice_table(study, findings, column, parts)


def _slice_table(
    study: Study, found: Analysis, by: str, parts: Mapping[str, SliceFigures]
) -> Iterator[Block]:
    first = next(iter(parts.values()))
    columns = dict[str, list[Figure]]()
    if found.best:
        shown = {"accuracy": "Accuracy"} if study.coding.level == "nominal" else {}
        shown[found.measure] = TITLES[found.measure]
        if study.coding.bounds and first.humans:
            shown["estimate"] = "Corrected"
        elif study.coding.bounds:
            shown["leniency"] = "Leniency"
        if not study.labelled.any():
            shown = {"mean": "Judge's own"}
        columns = {t: [p.figure(found.best, m) for p in parts.values()] for m, t in shown.items()}
    if first.humans and found.humans["accuracy"].n:
        columns["Raters' alpha"] = [part.humans["alpha"] for part in parts.values()]
    rows: list[list[Cell]] = [
        [name, *(figures[place] for figures in columns.values()), part.labelled, part.n]
        for place, (name, part) in enumerate(parts.items())
    ]
    table = _table(
        f"By {by if first.humans else 'length'}", [by, *columns, "Labelled", "Rows"], rows
    )
    yield from table if study.labelled.any() else _with_three_digits(table)


def _disagreement_blocks(
    study: Study, findings: Analysis, advice: Advice, name: str, page: bool, views: Views | None
) -> Iterator[Block]:
    rows = disagreeing_rows(study, study.judges[name])
    if page and len(findings.ranking) > 1:
        yield Heading(name)
        yield Note(advice.verdicts[name], _TONES.get(advice.statuses[name], "warning"))
    if not rows:
        return
    found = findings.disagreements[:5]
    if page:
        found = disagreements(study, study.judges[name], _ROWS_ON_A_PAGE)
    grades = [
        {
            "Judge": row.grade,
            "Raters": ", ".join(f"{rater}: {label}" for rater, label in row.labels.items()),
            "Judge's reason": row.reason or "",
        }
        for row in found
    ]
    title = first_of(f"The worst disagreements of {name}", len(found), len(rows))
    texts = [row.texts for row in found]
    if views:
        views = partial(_as_judged_by, study, name, dict(zip(rows, found, strict=False)), views)
    table = table_of_rows(title, rows[: len(found)], texts, grades, views)
    if len(found) < len(rows):
        rest = (
            "For the others, add --out rows.jsonl, and open that in judgekit review. Its column "
            f"“{DISAGREEING}” names the judges that differ from a rater on each row."
        )
        table = replace(table, rest=rest)
    yield table


def _as_judged_by(
    study: Study, name: str, found: Mapping[int, Disagreement], views: Views, rows: Sequence[int]
) -> dict[int, RowView]:
    """The rows with that judge's verdict alone, whichever judge their file holds."""
    judge = study.judges[name]
    heading, metric = ShortNames(study.judges)(name), judge.given.metric.name
    shown = {}
    for row, view in views(rows).items():
        verdict = Verdict(
            float(judge.values[row]),
            found[row].grade,
            found[row].reason,
            confidence=judge.given.confidences.get(row),
        )
        # The file's own copy of the verdict also has its claims and its evidence.
        stored = view.verdicts.get(metric if view.fields["Judge"] == heading else heading)
        if stored and (stored.value, stored.reason) == (judge.given.cells[row], verdict.reason):
            verdict = stored
        shown[row] = replace(
            view,
            verdicts={heading: verdict},
            fields={**view.fields, "Judge": "", "Judge's reason": ""},
            about_reference=[heading] if metric in view.about_reference else [],
        )
    return shown


def table_of_rows(
    title: str,
    rows: Sequence[int],
    texts: Sequence[Mapping[str, str]],
    grades: Sequence[Mapping[str, str]],
    views: Views | None,
) -> Table:
    """Shows each row's id, its grades and then its other texts. With `views`, a row opens whole."""
    records = []
    for own_texts, own_grades in zip(texts, grades, strict=True):
        identity = dict(islice(own_texts.items(), 1))
        records.append({**identity, **own_grades, **own_texts})
    table = Table.of_records(records, title, last=["Judge's reason"])
    if views is None:
        return table

    def opened() -> Iterator[list[RowView]]:
        whole = views(rows)
        for row, own_grades in zip(rows, grades, strict=True):
            if row not in whole:
                return
            yield [replace(whole[row], fields={**own_grades, **whole[row].fields})]

    return replace(table, views=opened)
