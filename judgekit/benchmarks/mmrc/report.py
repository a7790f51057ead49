"""MMRC's report."""

from collections.abc import Mapping, Sequence

from judgekit.benchmarks.mmrc import published, scores
from judgekit.benchmarks.mmrc.rows import ARMS, PASS, PATTERNS, Row, read_rows
from judgekit.benchmarks.mmrc.transcripts import transcripts, wrong_answers
from judgekit.benchmarks.protocol import Findings, Run
from judgekit.reports import Block, Cell, Heading, Note, Plot, Table, Tile, Tiles, counted
from judgekit.reports.charts import interval_plot
from judgekit.rubrics import ABILITIES
from judgekit.types import Figure, Json

_NAMES = {"overall": "Overall", **{code: f"{code} {name}" for code, name in ABILITIES.items()}}
_MODALITIES = {
    "text_questions": "Questions about text",
    "image_questions": "Questions about pictures",
    "text_conversations": "Conversations without pictures",
    "image_conversations": "Conversations with pictures",
}
_MOST_UPDATES = 5


def findings(run: Run) -> Findings:
    everything = list(read_rows(run))
    arms = [[row for row in everything if row.arm == arm] for arm in ARMS[run.options["notes"]]]
    rows = arms[0]
    abilities, objective = scores.ability_scores(rows), scores.objective_scores(rows)
    metrics = abilities | objective
    series = {"with notes" if run.options["notes"] == "on" else "without notes": abilities}
    blocks: list[Block] = [
        Tiles(
            [
                Tile.of("Overall, 0 to 5", abilities["overall"], 2),
                Tile.of("Refuses the unanswerable", objective["refusal"], 2),
                Tile.of("Refuses the answerable", objective["false_refusal"], 2),
            ]
        ),
        _abilities(rows, abilities),
    ]
    if len(arms) == 2:
        series["with notes"] = noted = scores.ability_scores(arms[1])
        gains = scores.gains(*arms)
        with_notes = noted | scores.objective_scores(arms[1])
        metrics |= {f"{name}_notes": figure for name, figure in with_notes.items()}
        metrics |= {f"{name}_gain": figure for name, figure in gains.items()}
        paired = [(_NAMES[c], abilities[c], noted[c], gains[c]) for c in _NAMES]
        columns = ["Ability", "Without notes", "With notes", "Paired gain"]
        blocks += [
            Table(columns, paired, "NOTE-TAKING", 2),
            Note("All other figures are for the answers without notes.", "muted"),
        ]
    counts, warnings = _counts(everything)
    breakdowns, details = _breakdowns(rows, series)
    patterns = scores.failure_patterns(rows)
    details["failure_patterns"] = {
        name: {"count": count, **share.to_dict()} for name, (count, share) in patterns.items()
    }
    blocks += [
        *warnings,
        _sets(objective),
        Note(_about_rules(run), "muted"),
        *breakdowns,
        *_patterns(rows, patterns),
        *_published(abilities),
        *transcripts(run, everything),
    ]
    return Findings(metrics, blocks, details | counts)


def _abilities(rows: Sequence[Row], figures: Mapping[str, Figure]) -> Table:
    cells: list[list[Cell]] = []
    for code in ABILITIES:
        asked = sum(row.ability == code for row in rows)
        figure = figures[code]
        shown = None if figure.value is None else figure
        cells.append([_NAMES[code], shown, figure.n, asked - figure.n])
    return Table(["Ability", "Mean, 0 to 5", "Scored", "Failed"], cells, digits=2)


def _counts(rows: Sequence[Row]) -> tuple[Json, list[Block]]:
    """What lowers the scores without being a failure of the run."""
    invalid = sum(
        {r.unit: r.facts["note_failures"] for r in rows if "note_failures" in r.facts}.values()
    )
    cut = sum(row.facts.get("answers", {}).get(row.arm, {}).get("truncated", 0) for row in rows)
    notes: list[Block] = []
    if invalid:
        replies = counted(invalid, "reply", "replies")
        text = f"{replies} of the note-taker held no valid JSON. Each left the note as it was."
        notes.append(Note(text, "warning"))
    if cut:
        text = f"--model-max-tokens cut off {counted(cut, 'answer')}. Each is graded as it stands."
        notes.append(Note(text, "warning"))
    return {"note_failures": invalid, "truncated": cut}, notes


def _sets(figures: Mapping[str, Figure]) -> Table:
    cells: list[list[Cell]] = [
        [label, *(figures[f"{name}_{m}"] for m in ("precision", "recall", "f1")), f1.n]
        for name, label in (("item", "Items listed (IE)"), ("image", "Pictures named (IM)"))
        if (f1 := figures[f"{name}_f1"]).value is not None
    ]
    return Table(["Set", "Precision", "Recall", "F1", "n"], cells, "Set measures", 2)


def _about_rules(run: Run) -> str:
    reader = run.options["refusal_judge"] or "their English wording (--refusal-judge names a model)"
    return (
        f"Sets are read from the answers by rule. Refusals are recognised by {reader}. Both count "
        "an answer even if the judge could not grade it."
    )


def _breakdowns(
    rows: Sequence[Row], series: Mapping[str, Mapping[str, Figure]]
) -> tuple[list[Block], Json]:
    lengths = scores.by_length(rows)
    updates = scores.breakdown(rows, _updates)
    modalities = scores.by_modality(rows)
    topics = scores.breakdown(rows, lambda row: row.facts["category"])
    plots = [_plot("By ability", "Ability", list(ABILITIES), series, joined=False)]
    if lengths["all"]:
        lines = {"all questions" if name == "all" else name: line for name, line in lengths.items()}
        plots.append(_plot("By conversation length", "Turns", list(lengths["all"]), lines))
    if updates:
        plots.append(_plot("By number of updates", "Updates", list(updates), {"all": updates}))
    kinds = {
        **{f"Length: {label} turns": figure for label, figure in lengths["all"].items()},
        **{f"Updates: {label}": figure for label, figure in updates.items()},
        **{label: modalities[name] for name, label in _MODALITIES.items() if name in modalities},
    }
    by_size = sorted(topics.items(), key=lambda pair: -pair[1].n)
    blocks: list[Block] = [
        Heading("Where it is strong and weak"),
        *plots,
        Table(["Questions", "Mean", "n"], [(k, f, f.n) for k, f in kinds.items()], "By kind", 2),
        Table(
            ["Topic", "Mean", "n"],
            [[topic, figure, figure.n] for topic, figure in by_size],
            "By topic",
            digits=2,
            searchable=len(topics) > 20,
        ),
    ]
    details = {
        "by_length": {name: _plain(figures) for name, figures in lengths.items()},
        "by_updates": _plain(updates),
        "by_modality": _plain(modalities),
        "by_category": _plain(topics),
    }
    return blocks, details


def _updates(row: Row) -> str | None:
    count = row.facts["update_count"]
    return None if count is None else str(count) if count < _MOST_UPDATES else f"{_MOST_UPDATES}+"


def _plot(
    title: str,
    axis: str,
    labels: Sequence[str],
    series: Mapping[str, Mapping[str, Figure]],
    *,
    joined: bool = True,
) -> Plot:
    titles = (axis, "Mean grade")
    return interval_plot(title, labels, series, axis_titles=titles, top=5, joined=joined)


def _plain(figures: Mapping[str, Figure]) -> Json:
    return {name: figure.to_dict() for name, figure in figures.items()}


def _patterns(rows: Sequence[Row], patterns: Mapping[str, tuple[int, Figure]]) -> list[Block]:
    if not any(count for count, _ in patterns.values()):
        return []
    cells = [(PATTERNS[name], count, share) for name, (count, share) in patterns.items()]
    rule = (
        f"A wrong answer is one graded under {PASS}. It is sorted by rule, from what its question "
        "tests and from whether it says that it does not know."
    )
    return [
        Heading("Failure patterns"),
        Table(["Pattern", "Wrong answers", "Share"], cells, digits=2),
        Note(rule, "muted"),
        *wrong_answers(rows),
    ]


def _published(figures: Mapping[str, Figure]) -> list[Block]:
    rows: list[Sequence[Cell]] = [("This run", *(figures[c].value for c in published.COLUMNS))]
    rows += [(model, *values) for model, values in published.ROWS.items()]
    caution = (
        "From Xue et al. (2025), for context only. This runner is MMRC-style: the paper's judge, "
        "prompts and replay are unconfirmed, so these scores and yours are not comparable."
    )
    return [
        Heading("Published results"),
        Table(["Model", "Overall", *ABILITIES], rows, digits=2),
        Note(caution, "muted"),
    ]
