"""The report that Mem-Gallery and LoCoMo share, with a transcript of each question."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from judgekit.benchmarks.conversational import (
    figure_cell,
    figures_to_json,
    weakest_and_strongest,
    worst_transcripts,
)
from judgekit.benchmarks.memories.memory_run import total_spending
from judgekit.benchmarks.memories.options import each_k
from judgekit.benchmarks.memories.scores import RecallRow, mean_figure
from judgekit.benchmarks.protocol import Findings, Run
from judgekit.core.types import Figure, Image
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
from judgekit.reports.glossary import Terms
from judgekit.reports.plots import interval_plot

Figures = Mapping[str, Figure]

_SWEPT = {"f1": "F1", "judge": "Judge", "recall": "Recall@k", "precision": "Precision@k"}
_TERMS = {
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


class RecallReport:
    """A run's figures, overall and by subtask, and the blocks that a benchmark lays out.

    `figures_of` gives the metrics of some rows, and `labels` names the main ones for a reader.
    `subtasks` gives the order of those that the benchmark knows.
    """

    def __init__(
        self,
        run: Run,
        rows: Sequence[RecallRow],
        figures_of: Callable[[Sequence[RecallRow]], dict[str, Figure]],
        labels: Mapping[str, str],
        subtasks: Iterable[str],
    ) -> None:
        self._run = run
        self._every_row = rows
        self._ks = each_k(run.options["top_k"])
        self._labels = {**labels, "recall": f"Recall@{self._ks[0]}"}
        self.rows = self._rows_at(self._ks[0])
        """Those of the first k, which all but the sweep are about."""
        self.made_here = any("sent" in row.data for row in self.rows)
        self.metrics = figures_of(self.rows)
        self.known = {name: each for name, each in self.metrics.items() if each.value is not None}
        present = [row.subtask for row in self.rows if row.answered]
        self.subtasks = {
            code: figures_of([row for row in self.rows if row.subtask == code])
            for code in dict.fromkeys([*subtasks, *present])
            if code in present
        }
        self.spent = total_spending(row.data for row in rows)
        failures = {row.item.unit: row.data.get("note_failures", 0) for row in rows if row.answered}
        self._note_failures = sum(failures.values())
        self._sweep: dict[str, Figures] = {}
        """By metric, its figure at each k. Empty if there is only one."""
        if len(self._ks) > 1:
            arms = {str(k): self._rows_at(k) for k in sorted(self._ks)}
            for name in _SWEPT:
                self._sweep[name] = {k: mean_figure(own, name) for k, own in arms.items()}

    def findings(
        self, blocks: list[Block], names: Mapping[str, str], by_subtask: Sequence[str], terms: Terms
    ) -> Findings:
        """`names` are the subtasks' in full, and `by_subtask` the metrics that JSON has of each."""
        metrics = dict(self.metrics)
        for name, figures in self._sweep.items():
            metrics |= {f"{name}@{k}": figure for k, figure in figures.items()}
        details = {
            "by_subtask": {
                code: figures_to_json({name: figures[name] for name in by_subtask})
                for code, figures in self.subtasks.items()
            },
            "note_failures": self._note_failures,
            "truncated": sum(bool(row.data.get("truncated")) for row in self._every_row),
            "spent": self.spent,
        }
        columns = {
            f"{subtask} {self._labels[name]}": figures[name]
            for name in ("judge", "f1")
            for subtask, figures in {"Overall": self.metrics, **self.subtasks}.items()
        }
        blocks = [*blocks, *_answer_blocks(self._run, self.rows)]
        conclusion = self._conclusion(names)
        return Findings(metrics, blocks, details, columns, conclusion, {**_TERMS, **terms})

    def opening(self, memory: str, noun: str) -> list[Block]:
        """The setting, warnings and main figures. `noun` is the benchmark's word for a scenario."""
        questions = counted(len(self.rows), "question")
        scenarios = counted(len({row.item.unit for row in self.rows}), noun)
        source = f"Memory: {memory}." if self.made_here else "Answers made elsewhere, to"
        known = self.known
        tiles = [Tile.of(text, known[name]) for name, text in self._labels.items() if name in known]
        return [
            Note(f"{source} {questions} in {scenarios}. Intervals are clustered by {noun}."),
            *(Note(text, "warning") for text in self._warnings()),
            Tiles(tiles),
            *self._sweep_blocks(),
        ]

    def subtask_table(self, *metrics: str) -> Table:
        names = [name for name in metrics if name in self.known]
        rows: list[list[Cell]] = [
            [code, figures["f1"].n, *(figure_cell(figures[name]) for name in names)]
            for code, figures in (*self.subtasks.items(), ("Overall", self.metrics))
        ]
        tags = {code: f"wrong on {code}" for code in self.subtasks}
        return Table(["Subtask", "n", *(self._labels[name] for name in names)], rows, tags=tags)

    def subtask_plot(self, title: str, *metrics: str) -> Iterator[Plot]:
        """A plot of these metrics, if any has a figure. Two that are the same are drawn once."""
        labels = {**self._labels, "context_recall": "Reached the model"}
        series = {}
        for name in metrics:
            if figures := {code: own[name] for code, own in self.subtasks.items() if own[name].ci}:
                series[labels[name]] = figures
        if len(series) == 2 and len({str(figures) for figures in series.values()}) == 1:
            series.popitem()
        if series:
            axes = ("Subtask", next(iter(series)) if len(series) == 1 else "Mean")
            codes = list(self.subtasks)
            yield interval_plot(f"{title} by subtask", codes, series, axis_titles=axes, top=1)

    def measures(self, meanings: Mapping[str, str]) -> Table:
        """A row for each of these metrics that has a value."""
        rows = [
            (name, self.known[name], self.known[name].n, meaning.format(k=self._ks[0]))
            for name, meaning in meanings.items()
            if name in self.known
        ]
        return Table(["Metric", "Value", "n", "Meaning"], rows)

    def _rows_at(self, k: int) -> list[RecallRow]:
        return [row for row in self._every_row if row.k == k]

    def _conclusion(self, names: Mapping[str, str]) -> str:
        if "judge" in self.known:
            measure = "judge"
            opening = "The judge gives the answers"
        elif "f1" in self.known:
            measure = "f1"
            opening = "For the words that they share with the references, answers score"
        else:
            return ""
        parts = {names.get(code, code): own[measure] for code, own in self.subtasks.items()}
        overall = in_words(self.known[measure], unit=" out of 1")
        return f"{opening} {overall}.{weakest_and_strongest(parts)}"

    def _sweep_blocks(self) -> Iterator[Block]:
        if not self._sweep:
            return
        shown = {
            _SWEPT[name]: figures
            for name, figures in self._sweep.items()
            if any(figure.n for figure in figures.values())
        }
        ks = list(self._sweep["f1"])
        rows = [(k, *(figure_cell(figures[k]) for figures in shown.values())) for k in ks]
        axes = ("Rounds recalled", "Mean")
        yield Heading("By k")
        yield Table(["k", *shown], rows)
        yield interval_plot("Means by k", ks, shown, axis_titles=axes, top=1, joined=True)
        yield Note(f"All other figures are for k = {self._ks[0]}.", "muted")

    def _warnings(self) -> Iterator[str]:
        answered = [row for row in self._every_row if row.answered]
        options = self._run.options

        def having(key: str) -> int:
            return sum(bool(row.data.get(key)) for row in answered)

        if count := sum(bool(row.item.error) for row in answered):
            answers = counted(count, "answer")
            yield f"The rule-based figures still count {answers} that the judge has not graded."
        if count := sum(not row.data["prediction"].strip() for row in answered):
            yield f"Scored as wrong, and not taken for a refusal: {counted(count, 'empty answer')}."
        if count := having("truncated"):
            yield f"Cut off by --model-max-tokens: {counted(count, 'answer')}."
        if count := having("cut"):
            budget = f"the budget of {options['context_tokens']} tokens"
            yield f"For {counted(count, 'question')}, {budget} cut what was recalled."
        if count := having("captioned"):
            pictures = f"the pictures past the limit of {options.get('max_images')}"
            yield f"For {counted(count, 'question')}, {pictures} went as captions."
        blind = having("blind") > 0
        yield from memory_warnings(options["memory"], self._note_failures, blind=blind)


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


def _answer_blocks(run: Run, rows: Sequence[RecallRow]) -> list[Block]:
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
