"""The parts of a report that benchmarks of memory share."""

from collections.abc import Iterator, Mapping, Sequence

from judgekit.benchmarks.conversational import (
    figure_cell,
    figures_to_json,
    weakest_and_strongest,
    worst_transcripts,
)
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
    counted,
    in_words,
)
from judgekit.reports.plots import interval_plot

Figures = Mapping[str, Figure]

_SWEPT = {"f1": "F1", "judge": "Judge", "recall": "Recall@k", "precision": "Precision@k"}
TERMS = {
    "F1": "How far an answer's words overlap with the reference's: 0 is not at all, 1 is wholly.",
    "EM": "Exact match: the share of answers that equal the reference, once both are tidied.",
    "BLEU-1": "The share of an answer's words that are in the reference, less if it is short.",
    "BLEU-2": "BLEU-1, also counting runs of two words. BLEU-4 counts runs of up to four.",
    "recall@": "The share of the clues that are among the first so many that the memory recalled.",
    "precision@": "The share of the first so many that the memory recalled that are clues.",
    "k": "How many rounds the memory recalls for a question.",
    "clue": "A part of the chat that holds the answer.",
    "clustered": "Widened, because questions about one chat tend to go right or wrong together.",
    "upstream": "The code that the benchmark's authors published.",
}
_QUESTIONS = 2000
_PICTURE_SIDE = 256
_CLIPPED_LENGTH = 320
_TEXT_LENGTH = 2000
_TITLE_LENGTH = 90
_IDS_LISTED = 20


def has_generated_answers(rows: Sequence[RecallRow]) -> bool:
    return any("sent" in row.data for row in rows)


def conclusion_of(overall: Figures, subtasks: Mapping[str, Figures]) -> str:
    """The result in plain words. `subtasks` go by their full names."""
    if overall["judge"].value is not None:
        measure, opening = "judge", "The judge gives the answers"
    elif overall["f1"].value is not None:
        measure, opening = "f1", "For the words that they share with the references, answers score"
    else:
        return ""
    parts = weakest_and_strongest({name: figures[measure] for name, figures in subtasks.items()})
    return f"{opening} {in_words(overall[measure], unit=' out of 1')}.{parts}"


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
    pictures = {}
    for unit in {row.item.unit for row in shown}:
        pictures[unit] = {message.name: message.images for message in run.history(unit)}
    items = [_transcript(run, row, pictures[row.item.unit]) for row in shown]
    return [
        Heading("Answers"),
        Note("The HTML page shows each question with what was recalled, and its clues.", "muted"),
        worst_transcripts(run, "Questions", items, len(ordered), _PICTURE_SIDE),
    ]


def _worst_first(row: RecallRow) -> tuple[bool, float, float]:
    return not row.item.error, row.scores.get("judge", _rule_score(row)), _rule_score(row)


def _rule_score(row: RecallRow) -> float:
    return row.scores.get("f1_corrected", row.scores.get("f1", 1))


def _transcript(
    run: Run, row: RecallRow, by_round: Mapping[str | None, Sequence[Image]]
) -> Transcript:
    data = row.data
    pictures = run.pictures(filter(None, [data["picture"]]))
    caption = f"\n[picture: {clipped(data['caption'])}]" if data["caption"] and not pictures else ""
    texts = {
        "Answer": (data["prediction"].strip() or "(empty)") if row.answered else None,
        "Reference": data["reference"],
        "Judge": row.verdict and row.verdict.reason,
        "Unscored": row.item.error,
        "Recalled": _recalled(row),
    }
    entries = [Entry(f"Question {row.item.id}", data["question"] + caption, pictures)]
    entries += [Entry(name, clipped(text, _TEXT_LENGTH)) for name, text in texts.items() if text]
    for name, text in data["evidence"].items():
        entries.append(Entry(f"Clue {name}{_clue_status(row, name)}", text, by_round.get(name, ())))
    if further := [clue for clue in data["clues"] if clue not in data["evidence"]]:
        images = [image for clue in further for image in by_round.get(clue, ())]
        entries.append(Entry("Further clues", ", ".join(further), images))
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
