"""The report of a calibration: its tiles, its tables and its JSON."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from judgekit.analysis.calibration.advice import Advice
from judgekit.analysis.calibration.assessment import Assessment, Status
from judgekit.analysis.calibration.disagreements import (
    disagreeing_rows,
    disagreement_table,
    disagreements,
)
from judgekit.analysis.calibration.findings import (
    TITLES,
    Analysis,
    Figures,
    SliceFigures,
    json_values,
    measure_name,
    percent,
    quantity,
)
from judgekit.analysis.calibration.measures import CORRELATIONS, ERRORS
from judgekit.analysis.calibration.plots import plots
from judgekit.analysis.calibration.study import Study
from judgekit.core.types import Figure, Json
from judgekit.reports import (
    Block,
    Cell,
    Heading,
    Note,
    Report,
    Table,
    Tile,
    Tiles,
    counted,
    dollars,
)
from judgekit.reports.glossary import AGREEMENT

FORMAT = 1
_TONES: dict[Status, Literal["good", "warning", "bad"]] = {"good": "good", "poor": "bad"}
_RATERS = "Raters with each other"
_COST = "Cost of 1,000 rows"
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


def calibration_report(
    study: Study, findings: Analysis, advice: Advice, *, page: bool, notes: Sequence[str] = ()
) -> Report:
    """Builds the report. A `page` lists every judge's disagreements, not only the best one's.

    `notes` say how the input was read, and what was left out of it.
    """
    names = list(findings.judges)
    subject = names[0] if len(names) == 1 else "these judges"
    title = f"Can {subject} be trusted?" if names else "How well do the raters agree?"
    blocks = [
        *_blocks(study, findings, advice, notes),
        *_disagreement_blocks(study, findings, advice, page),
    ]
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


def _blocks(
    study: Study, findings: Analysis, advice: Advice, notes: Sequence[str]
) -> Iterator[Block]:
    yield Note(advice.summary[0], _TONES.get(advice.status, "warning"))
    yield from map(Note, advice.summary[1:])
    yield Tiles(list(_tiles(study, findings)))
    if advice.next_steps:
        yield Heading("What to do next")
        yield from (Note(f"{n}. {step}") for n, step in enumerate(advice.next_steps, 1))
    yield from (Note(warning, "warning") for warning in findings.warnings)
    yield from (Note(note, "muted") for note in notes)
    if pictures := list(plots(study, findings)):
        yield Heading("At a glance")
        yield from pictures
    yield from _choice_tables(study, findings, advice.assessments)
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
    data: Json = json_values(findings)
    for name, assessment in advice.assessments.items():
        data["judges"][name]["status"] = assessment.status
        data["judges"][name]["verdict"] = assessment.lead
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
        "groups": study.rows.group_count,
    }


def _table(
    title: str, columns: Sequence[str], rows: Sequence[Sequence[Cell]], digits: int = 2
) -> Iterator[Block]:
    """A table, and under it the reasons for its undefined figures, which would make it wide."""
    figures = (cell for row in rows for cell in row if isinstance(cell, Figure))
    reasons = dict.fromkeys(f.why for f in figures if f.why and f.ci is None)
    bare = [[replace(c, why=None) if isinstance(c, Figure) else c for c in row] for row in rows]
    yield Table(columns, bare, title, digits)
    if reasons:
        yield Note(f"Undefined, or without an interval: {'; '.join(reasons)}.", "muted")


def _agreement_tables(study: Study, findings: Analysis) -> Iterator[Block]:
    lines: dict[str, Figures] = {
        s.judge: findings.judges[s.judge].figures for s in findings.ranking
    }
    if findings.humans["accuracy"].n:
        lines[_RATERS] = findings.humans
    constant = findings.constant
    if constant and findings.judges:
        errors = {"mae": constant.mae, "rmse": constant.rmse}
        lines[f"Always {constant.label}"] = {"accuracy": constant.accuracy, **errors}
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
    rows = []
    for name, found in findings.judges.items():
        if found.figures["auc"].value is not None:
            threshold = None if found.threshold is None else f"{found.threshold:.15g}"
            rows.append([name, found.figures["auc"], threshold, found.kappa_at_threshold])
    if rows:
        columns = ["", "AUC", "Best threshold", "Kappa there"]
        yield from _table("Scores against the labels", columns, rows)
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
    always = f"Always {findings.constant.label}"
    rows.append([always, None, test.winning_rate, test.advantage, None])
    yield from _table("", ["", "Gap", "Winning rate", "Advantage", "Rows"], rows)
    yield from _luck_note(findings, "So is its gap.")


def _choice_tables(
    study: Study, findings: Analysis, assessments: Mapping[str, Assessment]
) -> Iterator[Block]:
    if len(findings.ranking) < 2:
        return
    title = TITLES[findings.measure]
    yield Heading("Which judge?")
    rows: list[list[Cell]] = []
    for judge, agreement, _, gap, within_margin, cost in findings.ranking:
        status = assessments[judge].status
        rows.append([judge, status, agreement, gap, _WITHIN[within_margin], dollars(cost)])
    columns = ["", "Verdict", title, "Gap to the best", f"Within {study.options.margin:g}"]
    shared = f"On the {findings.ranking[0].agreement.n:,} labelled rows that they share"
    yield from _table(shared, [*columns, _COST], rows)
    yield from _luck_note(
        findings,
        f"The order and the gaps go by the {findings.ranking[0].plain_agreement:.2f} measured, "
        "and no verdict goes by more than the lowered figure.",
    )
    columns = ["Escalated", title, "Accuracy", "Gap to the second", "Below", _COST]
    for curve in findings.useful_escalation:
        rows = []
        for below, share, agreement, accuracy, gap, cost in curve.points:
            rows.append([percent(share), agreement, accuracy, gap, f"{below:g}", dollars(cost)])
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
    yield from _table("", ["", "Corrected", "Judge's own", "Rows", *titles], rows, digits=3)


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
    title = f"By {by}" if first.humans else "By length"
    digits = 2 if study.labelled.any() else 3
    yield from _table(title, [by, *columns, "Labelled", "Rows"], rows, digits)


def _disagreement_blocks(
    study: Study, findings: Analysis, advice: Advice, page: bool
) -> Iterator[Block]:
    names = [standing.judge for standing in findings.ranking]
    if not page:
        names = names[:1]
    for name in names:
        if len(names) > 1:
            status, lead, _ = advice.assessments[name]
            yield Heading(name)
            yield Note(lead, _TONES.get(status, "warning"))
        rows = disagreeing_rows(study, study.judges[name])
        if not rows:
            continue
        worst = findings.disagreements[:5]
        if page:
            worst = disagreements(study, study.judges[name], rows[:_ROWS_ON_A_PAGE])
        yield disagreement_table(study, name, rows, worst)
