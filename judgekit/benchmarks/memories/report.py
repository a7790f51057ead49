"""The parts of a report that benchmarks of memory share."""

from collections.abc import Iterator, Mapping, Sequence

from judgekit.benchmarks.conversational import figure_cell, figures_to_json
from judgekit.benchmarks.memories.scores import RecallRow, mean_figure
from judgekit.benchmarks.memories.spending import total_spending
from judgekit.benchmarks.protocol import Run
from judgekit.core.types import Figure, Image, Json
from judgekit.reports import (
    Block,
    Cell,
    Entry,
    Heading,
    Note,
    Plot,
    Table,
    Transcript,
    Transcripts,
    counted,
)
from judgekit.reports.plots import interval_plot

Figures = Mapping[str, Figure]

_SWEPT = {"f1": "F1", "judge": "Judge", "recall": "Recall@k", "precision": "Precision@k"}
_QUESTIONS = 2000
_PICTURES = 60
_PICTURE_SIDE = 256
_CLIPPED_LENGTH = 320
_TEXT_LENGTH = 2000
_TITLE_LENGTH = 90
_IDS_LISTED = 20


def has_generated_answers(rows: Sequence[RecallRow]) -> bool:
    return any("sent" in row.data for row in rows)


def setting_note(rows: Sequence[RecallRow], memory: str, noun: str) -> Note:
    """`noun` is the benchmark's word for a scenario."""
    scenarios = counted(len({row.item.unit for row in rows}), noun)
    size = f"{counted(len(rows), 'question')} in {scenarios}. Intervals are clustered by {noun}."
    made_here = has_generated_answers(rows)
    return Note(f"Memory: {memory}. {size}" if made_here else f"Answers made elsewhere, to {size}")


def sweep(arms: Mapping[int, Sequence[RecallRow]]) -> tuple[dict[str, Figure], list[Block]]:
    """Metrics such as `recall@5`, and their table and plot. Nothing if there is only one k."""
    if len(arms) < 2:
        return {}, []
    found = {name: {str(k): mean_figure(arms[k], name) for k in sorted(arms)} for name in _SWEPT}
    metrics = {f"{name}@{k}": figure for name in found for k, figure in found[name].items()}
    shown = {_SWEPT[name]: each for name, each in found.items() if any(f.n for f in each.values())}
    ks = list(map(str, sorted(arms)))
    rows: list[list[Cell]] = [[k, *(figure_cell(each[k]) for each in shown.values())] for k in ks]
    return metrics, [
        Heading("By k"),
        Table(["k", *shown], rows),
        interval_plot(
            "Means by k", ks, shown, axis_titles=("Rounds recalled", "Mean"), top=1, joined=True
        ),
        Note(f"All other figures are for k = {next(iter(arms))}.", "muted"),
    ]


def shared_details(
    rows: Sequence[RecallRow], subtasks: Mapping[str, Figures], names: Sequence[str]
) -> Json:
    return {
        "by_subtask": {
            code: figures_to_json({name: figures[name] for name in names})
            for code, figures in subtasks.items()
        },
        "note_failures": _note_failures(rows),
        "truncated": sum(bool(row.data.get("truncated")) for row in rows),
        "spent": total_spending(row.data for row in rows),
    }


def subtask_table(
    subtasks: Mapping[str, Figures], overall: Figures, labels: Mapping[str, str]
) -> Table:
    names = [name for name in labels if overall[name].value is not None]
    rows: list[list[Cell]] = [
        [code, figures["f1"].n, *(figure_cell(figures[name]) for name in names)]
        for code, figures in (*subtasks.items(), ("Overall", overall))
    ]
    tags = {code: f"wrong on {code}" for code in subtasks}
    return Table(["Subtask", "n", *(labels[name] for name in names)], rows, tags=tags)


def paper_columns(
    subtasks: Mapping[str, Figures], overall: Figures, labels: Mapping[str, str]
) -> dict[str, Figure]:
    """The columns of this run's row in a table of several runs."""
    return {
        f"{subtask} {labels[name]}": figures[name]
        for name in ("judge", "f1")
        for subtask, figures in {"Overall": overall, **subtasks}.items()
    }


def _note_failures(rows: Sequence[RecallRow]) -> int:
    counts = {row.item.unit: row.data.get("note_failures", 0) for row in rows if row.answered}
    return sum(counts.values())


def memory_warnings(memory: str, failures: int, *, blind: bool) -> Iterator[str]:
    if failures and memory == "notes":
        rounds = counted(failures, "round")
        yield f"The note-taker wrote no valid note for {rounds}, and so missed what was said there."
    elif failures:
        yield (
            f"{counted(failures, 'reply', 'replies')} of the memory's model could not be read, and "
            "the memory went on without each. --memory-model names another model."
        )
    if blind:
        yield (
            "A departure from the paper: the memory searched by captions, because the embedder "
            "does not read pictures. Name one that does, or leave --embedder out."
        )


def warnings_about(run: Run, rows: Sequence[RecallRow]) -> list[Note]:
    answered = [row for row in rows if row.answered]
    options = run.options

    most_images = options.get("max_images")

    def having(key: str) -> int:
        return sum(bool(row.data.get(key)) for row in answered)

    counts = [
        (
            sum(bool(row.item.error) for row in answered),
            "The rule-based figures still count {} that the judge has not graded.",
            "answer",
        ),
        (
            sum(not row.data["prediction"].strip() for row in answered),
            "Scored as wrong, and not taken for a refusal: {}.",
            "empty answer",
        ),
        (having("truncated"), "Cut off by --model-max-tokens: {}.", "answer"),
        (
            having("cut"),
            f"For {{}}, the budget of {options['context_tokens']} tokens cut what was recalled.",
            "question",
        ),
        (
            having("captioned"),
            f"For {{}}, the pictures past the limit of {most_images} went as captions.",
            "question",
        ),
    ]
    texts = [sentence.format(counted(count, noun)) for count, sentence, noun in counts if count]
    texts += memory_warnings(options["memory"], _note_failures(rows), blind=bool(having("blind")))
    return [Note(text, "warning") for text in texts]


def subtask_plot(
    title: str, subtasks: Mapping[str, Figures], labels: dict[str, str]
) -> Plot | None:
    series = {
        label: {code: found[name] for code, found in subtasks.items() if found[name].ci}
        for name, label in labels.items()
    }
    series = {label: figures for label, figures in series.items() if figures}
    if len(series) == 2 and len({str(figures) for figures in series.values()}) == 1:
        series.popitem()
    if not series:
        return None
    axis_titles = ("Subtask", next(iter(series)) if len(series) == 1 else "Mean")
    return interval_plot(
        f"{title} by subtask", list(subtasks), series, axis_titles=axis_titles, top=1
    )


def answer_blocks(run: Run, rows: Sequence[RecallRow]) -> list[Block]:
    """Each question as a transcript. The worst come first, so they keep their pictures."""
    ordered = sorted((row for row in rows if row.data), key=_worst_first)
    shown = ordered[:_QUESTIONS]
    digests = list(dict.fromkeys(row.data["picture"] for row in shown if row.data["picture"]))
    pictures = {digest: run.pictures([digest]) for digest in digests[:_PICTURES]}
    title = "Worst first"
    if len(shown) < len(ordered):
        title += f" ({len(shown):,} of {len(ordered):,}; --out writes them all)"
    items = [_transcript(row, pictures.get(row.data["picture"], [])) for row in shown]
    return [
        Heading("Answers"),
        Note("The HTML page shows each question with what was recalled, and its clues.", "muted"),
        Transcripts(title, items, image_side=_PICTURE_SIDE),
    ]


def _worst_first(row: RecallRow) -> tuple[bool, float, float]:
    return not row.item.error, row.scores.get("judge", _rule_score(row)), _rule_score(row)


def _rule_score(row: RecallRow) -> float:
    return row.scores.get("f1_corrected", row.scores.get("f1", 1))


def _transcript(row: RecallRow, pictures: list[Image]) -> Transcript:
    data = row.data
    caption = f"\n[picture: {clipped(data['caption'])}]" if data["caption"] and not pictures else ""
    texts = {
        "Answer": (data["prediction"].strip() or "(empty)") if row.answered else None,
        "Reference": data["reference"],
        "Judge": row.verdict and row.verdict.reason,
        "Unscored": row.item.error,
        "Recalled": _recalled(row),
        **{
            f"Clue {name}{_clue_status(row, name)}": text for name, text in data["evidence"].items()
        },
        "Further clues": ", ".join(clue for clue in data["clues"] if clue not in data["evidence"]),
    }
    entries = [Entry(f"Question {row.item.id}", data["question"] + caption, pictures)]
    entries += [Entry(name, clipped(text, _TEXT_LENGTH)) for name, text in texts.items() if text]
    scores = [f"{name} {row.scores[name]:.2f}" for name in ("f1", "judge") if name in row.scores]
    question = " ".join(data["question"].split())
    title = question if len(question) <= _TITLE_LENGTH else f"{question[: _TITLE_LENGTH - 1]}…"
    outcome = ", ".join([row.subtask, *scores])
    if row.item.error:
        outcome += ", unscored"
    wrong = row.scores.get("judge", _rule_score(row)) < 0.5
    return Transcript(title, outcome, entries, [f"wrong on {row.subtask}"] if wrong else [])


def _recalled(row: RecallRow) -> str:
    ids = row.data.get("sent", row.data.get("retrieved")) or []
    many = len(ids) > _IDS_LISTED
    listed = f"{len(ids):,} rounds, from {ids[0]} to {ids[-1]}" if many else ", ".join(ids)
    return "\n".join(filter(None, [listed, row.data.get("recalled_text")]))


def _clue_status(row: RecallRow, clue: str) -> str:
    ids = row.data.get("sent", row.data.get("retrieved"))
    if not ids:
        return ""
    return ", recalled" if clue in ids else ", missed"


def clipped(text: str, length: int = _CLIPPED_LENGTH) -> str:
    """Both ends of a long text: a round ends with its picture's caption."""
    return text if len(text) <= length else f"{text[: length // 2]} … {text[-length // 2 :]}"
