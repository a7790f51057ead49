"""Mem-Gallery's report: scores by subtask, published results and transcripts."""

from collections.abc import Iterator, Mapping, Sequence

from judgekit.benchmarks.conversational import figure_cell
from judgekit.benchmarks.memgallery.data import SUBTASKS
from judgekit.benchmarks.memgallery.scores import (
    METRICS,
    UPSTREAM,
    MemGalleryRow,
    all_figures,
    read_rows,
)
from judgekit.benchmarks.protocol import Findings, Run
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
    Transcripts,
    counted,
)
from judgekit.reports.plots import interval_plot
from judgekit.types import Figure, Image

Figures = Mapping[str, Figure]

_LABELS = {"f1": "F1", "judge": "Judge", "em": "EM", "exact": "Exact", "bleu1": "BLEU-1"}
_BY_SUBTASK = (*_LABELS, "f1_corrected", "judge_upstream", "recall", "context_recall")
_PUBLISHED: list[list[Cell]] = [
    ["MuRAG", 0.6966, 0.8229],
    ["UniversalRAG", 0.6827, 0.8016],
    ["A-Mem", 0.6228, 0.7431],
    ["Full memory, text", 0.3625, None],
    ["Full memory, multimodal", 0.3354, None],
]

_QUESTIONS, _PICTURES, _PICTURE_SIDE = 2000, 60, 256
_CLIPPED_LENGTH = 320
_TEXT_LENGTH, _TITLE_LENGTH, _IDS_LISTED = 2000, 90, 20


def findings(run: Run) -> Findings:
    rows = read_rows(run)
    metrics, k = all_figures(rows), run.options["top_k"]
    present = dict.fromkeys(row.subtask for row in rows if row.answered)
    subtasks = {
        code: all_figures([row for row in rows if row.subtask == code])
        for code in dict.fromkeys([*SUBTASKS, *present])
        if code in present
    }
    known = {name: figure for name, figure in metrics.items() if figure.value is not None}
    labels = _LABELS | {"recall": f"Recall@{k}"}
    others = [name for name in METRICS if name in known and name not in _LABELS]
    blocks: list[Block | None] = [
        Note(_setting(run, rows)),
        *(Note(text, "warning") for text in _warnings(run, rows)),
        Tiles([Tile.of(label, known[name]) for name, label in labels.items() if name in known]),
        Heading("By subtask"),
        _subtask_table(subtasks, metrics),
        Note("; ".join(f"{c}: {SUBTASKS[c].lower()}" for c in subtasks if c in SUBTASKS), "muted"),
        _plot("Answers", subtasks, {name: labels[name] for name in ("f1", "judge")}),
        _plot(
            "Retrieval",
            subtasks,
            {"recall": labels["recall"], "context_recall": "Reached the model"},
        ),
        Heading("Retrieval, refusal and stricter measures"),
        Table(
            ["Metric", "Value", "n", "Meaning"],
            [[name, known[name], known[name].n, METRICS[name].format(k=k)] for name in others],
        ),
        Note(_refusal_note(run, rows), "muted"),
        Heading("Against the paper"),
        Table(
            ["Metric", "Ours", "By upstream's rule", "How it differs"],
            [[n, known[n], metrics[f"{n}_upstream"], r] for n, r in UPSTREAM.items() if n in known],
        ),
        Table(
            ["Memory", "F1", "Judge"],
            _PUBLISHED,
            "Published, with Qwen2.5-VL-7B answering",
            digits=4,
        ),
        Note(
            "These rows are a third party's transcription of Bei et al. (arXiv 2601.03515), not "
            "checked against the paper. Its prompts and judge differ from ours, so they are "
            "context only.",
            "muted",
        ),
        Heading("Answers"),
        Note("The HTML page shows each question with what was recalled, and its clues.", "muted"),
        _transcripts(run, rows),
    ]
    details = {
        "by_subtask": {
            code: {name: figures[name].to_dict() for name in _BY_SUBTASK}
            for code, figures in subtasks.items()
        },
        "note_failures": _note_failures(rows),
        "truncated": sum(bool(row.data.get("truncated")) for row in rows),
    }
    columns = {
        f"{code} {_LABELS[name]}": figures[name]
        for name in ("judge", "f1")
        for code, figures in {"Overall": metrics, **subtasks}.items()
    }
    return Findings(metrics, [block for block in blocks if block], details, columns)


def _note_failures(rows: Sequence[MemGalleryRow]) -> int:
    return sum({r.scenario: r.data.get("note_failures", 0) for r in rows if r.answered}.values())


def _has_generated_answers(rows: Sequence[MemGalleryRow]) -> bool:
    return any("sent" in row.data for row in rows)


def _setting(run: Run, rows: Sequence[MemGalleryRow]) -> str:
    scenarios = counted(len({row.scenario for row in rows}), "scenario")
    size = f"{counted(len(rows), 'question')} in {scenarios}. Intervals are clustered by scenario."
    if not _has_generated_answers(rows):
        return f"Answers made elsewhere, to {size}"
    shown = "pixels" if run.options["images"] == "pixels" else "captions"
    return f"Memory: {run.options['memory']}, with pictures as {shown}. {size}"


def _warnings(run: Run, rows: Sequence[MemGalleryRow]) -> Iterator[str]:
    answered, options = [row for row in rows if row.answered], run.options

    def having(key: str) -> int:
        return sum(bool(row.data.get(key)) for row in answered)

    counts = [
        (
            sum(bool(row.error) for row in answered),
            "The rule-based figures still count {} that the judge has not graded.",
            "answer",
        ),
        (
            sum(not row.data["prediction"].strip() for row in answered),
            "Scored as wrong, and left out of the refusal rates: {}.",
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
            f"For {{}}, the pictures past the limit of {options['max_images']} went as captions.",
            "question",
        ),
        (
            _note_failures(rows),
            "The note-taker wrote no valid note for {}, and so missed what was said there.",
            "round",
        ),
    ]
    return (sentence.format(counted(count, noun)) for count, sentence, noun in counts if count)


def _refusal_note(run: Run, rows: Sequence[MemGalleryRow]) -> str:
    reader = run.options["refusal_judge"] or "their wording, with no model"
    text = f"Refusals are recognised by {reader}."
    if _has_generated_answers(rows) and run.options["refusal_hint"] == "unanswerable":
        text += (
            " As upstream, only the unanswerable questions were told that they may be declined, "
            "which flatters both rates. For a fair test, use --refusal-hint all."
        )
    return text


def _subtask_table(subtasks: Mapping[str, Figures], overall: Figures) -> Table:
    names = [name for name in ("f1", "bleu1", "em", "judge") if overall[name].value is not None]
    rows: list[list[Cell]] = [
        [code, figures["f1"].n, *(figure_cell(figures[name]) for name in names)]
        for code, figures in (*subtasks.items(), ("Overall", overall))
    ]
    tags = {code: f"wrong on {code}" for code in subtasks}
    return Table(["Subtask", "n", *(_LABELS[name] for name in names)], rows, tags=tags)


def _plot(title: str, subtasks: Mapping[str, Figures], labels: dict[str, str]) -> Plot | None:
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


def _transcripts(run: Run, rows: Sequence[MemGalleryRow]) -> Transcripts:
    """The worst come first, so they are the ones that keep their pictures."""
    ordered = sorted((row for row in rows if row.data), key=_worst_first)
    shown = ordered[:_QUESTIONS]
    digests = list(dict.fromkeys(row.data["picture"] for row in shown if row.data["picture"]))
    pictures = {digest: run.pictures([digest]) for digest in digests[:_PICTURES]}
    title = "Worst first"
    if len(shown) < len(ordered):
        title += f" ({len(shown):,} of {len(ordered):,}; --out writes them all)"
    items = [_transcript(row, pictures.get(row.data["picture"], [])) for row in shown]
    return Transcripts(title, items, image_side=_PICTURE_SIDE)


def _worst_first(row: MemGalleryRow) -> tuple[bool, float, float]:
    return not row.error, row.scores.get("judge", 0), row.scores.get("f1_corrected", 0)


def _transcript(row: MemGalleryRow, pictures: list[Image]) -> Transcript:
    data = row.data
    caption = f"\n[picture: {clipped(data['caption'])}]" if data["caption"] and not pictures else ""
    texts = {
        "Answer": (data["prediction"].strip() or "(empty)") if row.answered else None,
        "Reference": data["reference"],
        "Judge": row.verdict and row.verdict.reason,
        "Unscored": row.error,
        "Recalled": _recalled(row),
        **{
            f"Clue {name}{_clue_status(row, name)}": text for name, text in data["evidence"].items()
        },
        "Further clues": ", ".join(clue for clue in data["clues"] if clue not in data["evidence"]),
    }
    entries = [Entry(f"Question {row.id}", data["question"] + caption, pictures)]
    entries += [Entry(name, clipped(text, _TEXT_LENGTH)) for name, text in texts.items() if text]
    scores = [f"{name} {row.scores[name]:.2f}" for name in ("f1", "judge") if name in row.scores]
    question = " ".join(data["question"].split())
    title = question if len(question) <= _TITLE_LENGTH else f"{question[: _TITLE_LENGTH - 1]}…"
    outcome = ", ".join([row.subtask, *scores, *(["unscored"] if row.error else [])])
    wrong = row.scores.get("judge", row.scores.get("f1_corrected", 1)) < 0.5
    return Transcript(title, outcome, entries, [f"wrong on {row.subtask}"] * wrong)


def _recalled(row: MemGalleryRow) -> str:
    ids = row.data.get("sent", row.data.get("retrieved")) or []
    many = len(ids) > _IDS_LISTED
    listed = f"{len(ids):,} rounds, from {ids[0]} to {ids[-1]}" if many else ", ".join(ids)
    return "\n".join(filter(None, [listed, row.data.get("recalled_text")]))


def _clue_status(row: MemGalleryRow, clue: str) -> str:
    ids = row.data.get("sent", row.data.get("retrieved"))
    return "" if not ids else ", recalled" if clue in ids else ", missed"


def clipped(text: str, length: int = _CLIPPED_LENGTH) -> str:
    """Both ends of a long text: a round ends with its picture's caption."""
    return text if len(text) <= length else f"{text[: length // 2]} … {text[-length // 2 :]}"
