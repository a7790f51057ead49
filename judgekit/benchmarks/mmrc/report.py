"""MMRC's report: scores, breakdowns, failure patterns, published results and transcripts."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from statistics import fmean

from judgekit.benchmarks.conversational import (
    TRANSCRIPTS,
    figure_cell,
    figures_to_json,
    published_results,
    weakest_and_strongest,
    worst_transcripts,
)
from judgekit.benchmarks.memories.memory_run import spending_blocks, total_spending
from judgekit.benchmarks.memories.report import memory_warnings
from judgekit.benchmarks.mmrc import scores
from judgekit.benchmarks.mmrc.options import ARMS
from judgekit.benchmarks.mmrc.scores import PASS, PATTERNS, MMRCRow, read_rows
from judgekit.benchmarks.protocol import Findings, Run
from judgekit.core.types import Figure, Json, to_json
from judgekit.reports import (
    Block,
    Cell,
    Entry,
    Heading,
    Note,
    Plot,
    Table,
    Tile,
    Tiles,
    Transcript,
    counted,
    in_words,
)
from judgekit.reports.plots import interval_plot
from judgekit.rubrics import ABILITIES

_NAMES = {"overall": "Overall", **{code: f"{code} {name}" for code, name in ABILITIES.items()}}
_MODALITIES = {
    "text_questions": "Questions about text",
    "image_questions": "Questions about pictures",
    "text_conversations": "Conversations without pictures",
    "image_conversations": "Conversations with pictures",
}
_MOST_UPDATES = 5
_TERMS = {
    "IE": "Information extraction: finding what was said or shown.",
    "CR": "Cross-turn reasoning: putting together what several turns say.",
    "IU": "Information update: using the latest version of a fact that changed.",
    "IM": "Image management: telling the conversation's pictures apart.",
    "MR": "Memory recall: remembering what was said long before.",
    "AR": "Answer refusal: declining when the conversation does not hold the answer.",
    "precision": (
        "The share of what an answer names that is right. Recall is the share of what it should "
        "name that it does."
    ),
    "F1": "Precision and recall in one figure, from 0 to 1.",
    "paired gain": "The change on the same questions. If its interval holds 0, it may be chance.",
}

# The paper's results table (Xue et al., 2025, arXiv 2502.11903).
# Its columns are those of `_NAMES`.
_PUBLISHED_ROWS = {
    "Human": (4.81, 4.79, 4.78, 4.82, 4.87, 4.77, 4.80),
    "GPT-4o": (4.08, 4.35, 4.38, 4.28, 4.12, 4.31, 3.06),
    "Claude-3.5-sonnet": (3.86, 4.12, 4.04, 3.98, 3.89, 3.88, 3.21),
    "Gemini-1.5 Pro": (3.80, 3.96, 3.90, 3.75, 3.94, 4.16, 3.11),
    "LLaVA-OneVision-72B": (3.68, 4.06, 4.08, 4.01, 3.24, 4.17, 2.52),
    "MiniCPM-8B": (3.65, 4.08, 3.94, 2.98, 3.47, 3.65, 3.78),
    "LLaVA-Next-7B": (3.02, 3.23, 3.85, 2.77, 2.18, 4.01, 2.08),
    "Qwen2VL-7B": (2.49, 2.82, 3.68, 2.62, 2.16, 2.11, 1.57),
    "LLaVA-V1.5-7B": (0.55, 0.91, 1.08, 0.31, 0.52, 0.22, 0.28),
}

_WRONG_SHOWN = 300
_PICTURE_SIDE = 320
Series = Mapping[str, Mapping[str, Figure]]


def findings(run: Run) -> Findings:
    everything = list(read_rows(run))
    arms = [[row for row in everything if row.arm == arm] for arm in ARMS[run.options["notes"]]]
    rows = arms[0]
    abilities = scores.ability_scores(rows)
    objective = scores.objective_scores(rows)
    metrics = abilities | objective
    series = {"with notes" if run.options["notes"] == "on" else "without notes": abilities}
    blocks: list[Block] = []
    if any("recalled" in row.record for row in rows):
        memory = run.options["memory"]
        series = {memory: abilities}
        blocks.append(Note(f"Memory: {memory}. The model saw only the turns that it recalled."))
    tiles = [
        Tile.of("Overall, 0 to 5", abilities["overall"], 2),
        Tile.of("Refuses the unanswerable", objective["refusal"], 2),
        Tile.of("Refuses the answerable", objective["false_refusal"], 2),
    ]
    blocks += [Tiles(tiles), _abilities(rows, abilities)]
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
    counts, warnings = _counts(everything, run.options)
    counts["spent"] = total_spending(row.record for row in rows)
    breakdowns, details = _breakdowns(rows, series)
    patterns = scores.failure_patterns(rows)
    details["failure_patterns"] = {
        name: {"count": count, **share.to_dict()} for name, (count, share) in patterns.items()
    }
    blocks += [
        *warnings,
        _sets(objective),
        Note(_method_note(run), "muted"),
        *breakdowns,
        *_patterns(rows, patterns),
        *spending_blocks(counts["spent"]),
        *_published(abilities),
        _transcripts(run, everything),
    ]
    conclusion = _conclusion(rows, abilities)
    return Findings(metrics, blocks, details | counts, abilities, conclusion, _TERMS)


def _conclusion(rows: Sequence[MMRCRow], figures: Mapping[str, Figure]) -> str:
    grades = [row.score for row in rows if row.score is not None]
    if not grades:
        return ""
    wrong = sum(grade < PASS for grade in grades)
    text = f"The model got {wrong:,} of {counted(len(grades), 'scored question')} wrong."
    if figures["overall"].value is not None:
        text += f" Overall it scores {in_words(figures['overall'], unit=' out of 5')}."
    return text + weakest_and_strongest({name: figures[code] for code, name in ABILITIES.items()})


def _abilities(rows: Sequence[MMRCRow], figures: Mapping[str, Figure]) -> Table:
    cells: list[list[Cell]] = []
    for code in ABILITIES:
        asked = sum(row.ability == code for row in rows)
        figure = figures[code]
        cells.append([_NAMES[code], figure_cell(figure), figure.n, asked - figure.n])
    tags = {_NAMES[code]: f"wrong on {code}" for code in ABILITIES}
    return Table(["Ability", "Mean, 0 to 5", "Scored", "Unscored"], cells, digits=2, tags=tags)


def _counts(rows: Sequence[MMRCRow], options: Json) -> tuple[Json, list[Block]]:
    """What lowers the scores without being a failure of the run."""
    by_unit = {r.unit: r.record["note_failures"] for r in rows if "note_failures" in r.record}
    invalid = sum(by_unit.values())
    cut = sum(row.record.get("answers", {}).get(row.arm, {}).get("truncated", 0) for row in rows)
    notes: list[Block] = []
    if options["notes"] == "off":
        memory = options.get("memory", "full")
        blind = any(r.record.get("blind") for r in rows)
        notes += [Note(text, "warning") for text in memory_warnings(memory, invalid, blind=blind)]
    elif invalid:
        replies = counted(invalid, "reply", "replies")
        text = f"{replies} of the note-taker held no valid JSON. Each left the note as it was."
        notes.append(Note(text, "warning"))
    if cut:
        text = f"--model-max-tokens cut off {counted(cut, 'answer')}. Each is graded as it stands."
        notes.append(Note(text, "warning"))
    return {"note_failures": invalid, "truncated": cut}, notes


def _sets(figures: Mapping[str, Figure]) -> Table:
    cells = []
    for name, label in (("item", "Items listed (IE)"), ("image", "Pictures named (IM)")):
        precision, recall, f1 = (figures[f"{name}_{m}"] for m in ("precision", "recall", "f1"))
        if f1.value is not None:
            cells.append((label, precision, recall, f1, f1.n))
    return Table(["Set", "Precision", "Recall", "F1", "n"], cells, "Set measures", 2)


def _method_note(run: Run) -> str:
    reader = run.options["refusal_judge"] or "their English wording (--refusal-judge names a model)"
    return (
        f"Sets are read from the answers by rule. Refusals are recognised by {reader}. Both count "
        "an answer even if the judge could not grade it."
    )


def _breakdowns(rows: Sequence[MMRCRow], series: Series) -> tuple[list[Block], Json]:
    lengths = scores.by_length(rows)
    updates = scores.breakdown(rows, _updates)
    modalities = scores.by_modality(rows)
    topics = scores.breakdown(rows, lambda row: row.record["category"])

    def plot(title: str, axis: str, labels: Iterable[str], lines: Series) -> Plot:
        titles = (axis, "Mean grade")
        joined = axis != "Ability"  # The abilities have no order.
        return interval_plot(title, list(labels), lines, axis_titles=titles, top=5, joined=joined)

    plots = [plot("By ability", "Ability", ABILITIES, series)]
    if lengths["all"]:
        lines = {"all questions" if name == "all" else name: line for name, line in lengths.items()}
        plots.append(plot("By conversation length", "Turns", lengths["all"], lines))
    if updates:
        plots.append(plot("By number of updates", "Updates", updates, {"all": updates}))
    kinds = {
        **{f"Length: {label} turns": figure for label, figure in lengths["all"].items()},
        **{f"Updates: {label}": figure for label, figure in updates.items()},
        **{label: modalities[name] for name, label in _MODALITIES.items() if name in modalities},
    }
    by_size = sorted(((topic, f, f.n) for topic, f in topics.items()), key=lambda row: -row[2])
    blocks: list[Block] = [
        Heading("Where it is strong and weak"),
        *plots,
        Table(["Questions", "Mean", "n"], [(k, f, f.n) for k, f in kinds.items()], "By kind", 2),
        Table(["Topic", "Mean", "n"], by_size, "By topic", 2, searchable=len(topics) > 20),
    ]
    details = {
        "by_length": {name: figures_to_json(figures) for name, figures in lengths.items()},
        "by_updates": figures_to_json(updates),
        "by_modality": figures_to_json(modalities),
        "by_category": figures_to_json(topics),
    }
    return blocks, details


def _updates(row: MMRCRow) -> str | None:
    count = row.record["update_count"]
    if count is None:
        return None
    return str(count) if count < _MOST_UPDATES else f"{_MOST_UPDATES}+"


def _patterns(rows: Sequence[MMRCRow], patterns: Mapping[str, tuple[int, Figure]]) -> list[Block]:
    wrong = [row for row in rows if row.is_wrong]
    if not wrong:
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
        _wrong_answers(wrong),
    ]


def _published(figures: Mapping[str, Figure]) -> list[Block]:
    caution = (
        "From Xue et al. (2025), for context only. This runner is MMRC-style: the paper's judge, "
        "prompts and replay are unconfirmed, so these scores and yours are not comparable."
    )
    rows = {"This run": [figures[name].value for name in _NAMES], **_PUBLISHED_ROWS}
    return published_results(["Overall", *ABILITIES], rows, caution)


def _wrong_answers(wrong: Sequence[MMRCRow]) -> Table:
    step = math.ceil(len(wrong) / _WRONG_SHOWN)
    shown = wrong[::step]
    cells: list[list[Cell]] = [
        [
            row.id,
            PATTERNS[row.pattern or ""],
            row.record["question"],
            row.record["reference"],
            (row.prediction or "")[:1000],
            f"{row.score:g}",
        ]
        for row in shown
    ]
    title = "Wrong answers"
    if len(shown) < len(wrong):
        title += f": {len(shown):,} of {len(wrong):,}, evenly spaced (--out writes all)"
    columns = ["Id", "Pattern", "Question", "Reference", "Answer", "Grade"]
    return Table(columns, cells, title, searchable=True, preview=3)


def _transcripts(run: Run, rows: Sequence[MMRCRow]) -> Block:
    units = [list(grouped) for _, grouped in groupby(rows, lambda row: row.unit)]
    units = [unit for unit in units if any(row.record for row in unit)]
    items = []
    for asked in sorted(units, key=_worst_first)[:TRANSCRIPTS]:
        grades = [row.score for row in asked if row.score is not None]
        wrong = [row for row in asked if row.is_wrong]
        outcome = "not scored"
        if grades:
            outcome = f"mean {fmean(grades):.2f}; {len(wrong)} of {len(grades)} wrong"
        tags = sorted({f"wrong on {row.ability}" for row in wrong})
        items.append(Transcript(asked[0].unit, outcome, list(_entries(run, asked)), tags))
    return worst_transcripts(run, "Conversations", items, len(units), _PICTURE_SIDE)


def _worst_first(rows: Sequence[MMRCRow]) -> tuple[int, float]:
    failures = sum(row.score is None or row.is_wrong for row in rows)
    return -failures, fmean(row.score or 0 for row in rows)


def _entries(run: Run, rows: Sequence[MMRCRow]) -> Iterator[Entry]:
    kept = next((row.record for row in rows if "history" in row.record), {})
    for role, text, digests in kept.get("history", ()):
        yield Entry(role.capitalize(), text, run.pictures(digests))
    if kept.get("note") is not None:
        yield Entry("Note", to_json(kept["note"], indent=2))
    for name, grouped in groupby((row for row in rows if row.record), lambda row: row.id):
        arms = list(grouped)
        question, reference = arms[0].record["question"], arms[0].record["reference"]
        yield Entry(f"Question {name} ({arms[0].ability})", f"{question}\nReference: {reference}")
        if (turns := arms[0].record.get("recalled")) is not None:
            yield Entry("Turns recalled", ", ".join(map(str, turns)) or "None")
        for row in arms:
            grade = "unscored" if row.score is None else f"{row.score:g} of 5"
            speaker = f"Answer with notes: {grade}" if row.arm == "notes" else f"Answer: {grade}"
            why = f"Judge: {row.verdict.reason}" if row.verdict.reason else row.verdict.error
            yield Entry(speaker, "\n\n".join(filter(None, [row.prediction, why])))
