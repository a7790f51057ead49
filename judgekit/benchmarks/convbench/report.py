"""ConvBench's report: scores, published results and transcripts."""

from collections.abc import Iterator, Mapping, Sequence

from judgekit.benchmarks.convbench.data import PARTS, SETTINGS, HistorySetting
from judgekit.benchmarks.convbench.scores import NAMES, ConvBenchRow, ConvBenchScores, read_rows
from judgekit.benchmarks.conversational import (
    PARTIAL,
    TRANSCRIPTS,
    figure_cell,
    figures_to_json,
    published_results,
    weakest_and_strongest,
    worst_transcripts,
)
from judgekit.benchmarks.protocol import Findings, Run
from judgekit.core.types import Figure, Json, Verdict
from judgekit.reports import (
    Block,
    Cell,
    Entry,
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

_TITLES = {
    "R1": "R1 headline",
    "R2": "R2 mean of turns",
    "S1": "S1 perception",
    "S2": "S2 reasoning",
    "S3": "S3 creation",
    "S0": "S0 overall",
}
_SKILLS = {"S1": "perception", "S2": "reasoning", "S3": "creation"}
_TERMS = {
    "R1": "The headline score: the mean of R2 and S0.",
    "R2": "The mean of the three turns' scores.",
    "S1": "The first turn, perception: seeing what is in the picture.",
    "S2": "The second turn, reasoning about the picture.",
    "S3": "The third turn, creation: writing something from it.",
    "S0": "The judge's verdict on the conversation as a whole.",
    "upstream": "The code that the benchmark's authors published.",
    "flip": "The verdict changed when the two answers were swapped.",
    "gain": "The change on the same conversations. If its interval holds 0, it may be chance.",
}
_CATEGORIES_SHOWN = 4
Metrics = Mapping[str, Figure]

# The paper's pairwise results (Liu et al., 2024, arXiv 2403.20194, Table 1).
_PUBLISHED_COLUMNS = {
    **{name: name for name in NAMES},
    **{f"{name} P": f"{name}_perfect_perception" for name in ("S2", "S3", "S0")},
    **{f"{name} PR": f"{name}_perfect_reasoning" for name in ("S3", "S0")},
}
"""Each column's heading, and our name for its figure."""
_PUBLISHED_ROWS = {
    "GPT-4V": (39.51, 38.47, 38.47, 39.34, 37.61, 40.55, 47.31, 37.78, 37.61, 38.99, 38.30),
    "Claude 3 Opus": (36.60, 37.49, 38.99, 39.17, 34.32, 35.70, 45.93, 38.99, 43.15, 39.16, 40.21),
    "Reka Flash": (25.60, 24.67, 25.13, 27.56, 21.32, 26.52, 32.93, 22.88, 25.82, 24.78, 26.00),
    "InternVL-Chat-V1-2": (
        *(21.17, 22.41, 24.96, 21.31, 20.97, 19.93),
        *(32.06, 28.25, 29.64, 33.62, 35.18),
    ),
    "LLaVA-V1.5-7B": (16.15, 17.56, 19.06, 19.24, 14.38, 14.73, 33.80, 23.22, 26.52, 30.68, 32.58),
    "BLIP2-FLAN-T5-XL": (0.06, 0.11, 0.00, 0.17, 0.17, 0.00, 3.12, 0.17, 2.25, 3.97, 8.67),
}

_PICTURE_SIDE = 448
_OUTCOMES = {"a": "won", "b": "lost", "tie": "tied"}


def findings(run: Run) -> Findings:
    rows = list(read_rows(run))
    scores = ConvBenchScores(rows, run.options)
    metrics = {**scores.ours(), **scores.upstream(), **scores.position_figures()}
    first = next(iter(scores.rows))
    categories = scores.by_category(first)
    largest, every = _categories(first, categories)
    partial = any(note.startswith(PARTIAL) for note in run.notes)
    truncated = sum(row.record.get("truncated", 0) for row in rows)
    blocks: list[Block] = [
        _headline(scores, first, metrics, partial),
        *(_table(scores, setting, metrics) for setting in scores.rows),
        *_rule_notes(scores, run.options),
    ]
    if truncated:
        cut = f"--model-max-tokens cut off {counted(truncated, 'answer')}"
        blocks.append(Note(f"{cut}, each judged as it stands.", "warning"))
    blocks += [_plot(scores, metrics), largest]
    if scores.pairwise:
        blocks += _published(metrics, partial)
    blocks += [_transcripts(run, rows), every]
    details = {
        "conversations": len(scores.rows[first]),
        "partial": partial,
        "truncated": truncated,
        "by_category": {part: figures_to_json(figures) for part, figures in categories.items()},
    }
    columns = {name: metrics[name] for name in NAMES}
    return Findings(metrics, blocks, details, columns, _conclusion(scores, first, metrics), _TERMS)


def _conclusion(scores: ConvBenchScores, setting: HistorySetting, metrics: Metrics) -> str:
    figure = metrics[f"{'S0' if setting.supplied else 'R1'}{setting.suffix}"]
    if figure.value is None:
        return ""
    text = f"The judge rates the model's answers {in_words(figure, '.1f', ' out of 10')}."
    if scores.pairwise:
        share = in_words(figure.scaled(0.01), ".0%", " of the points")
        text = f"Against the reference answers, the model takes {share}. 50% would be level."
    turns = [part for part in setting.parts if part in _SKILLS]
    return text + weakest_and_strongest({_SKILLS[p]: metrics[p + setting.suffix] for p in turns})


def _headline(
    scores: ConvBenchScores, setting: HistorySetting, metrics: Metrics, partial: bool
) -> Tiles:
    name = "S0" if setting.supplied else "R1"
    unit = "% won against the reference" if scores.pairwise else "0 to 10"
    label = f"{name} (partial), {unit}" if partial else f"{name}, {unit}"
    tiles = [Tile.of(label, metrics[f"{name}{setting.suffix}"], 2)]
    if consistent := metrics.get("position_consistency"):
        tiles += [
            Tile.of("Same verdict in both orders", consistent, 2),
            Tile.of("First position wins (0.5 is fair)", metrics["first_position_rate"], 2),
        ]
    return Tiles(tiles)


def _table(scores: ConvBenchScores, setting: HistorySetting, metrics: Metrics) -> Table:
    rows = scores.rows[setting]
    endings = {"Won, %" if scores.pairwise else "Rating": ""}
    title = setting.title
    if f"S0{setting.suffix}_gain" in metrics:
        endings["Gain"] = "_gain"
        title += f", with the paired gain over {SETTINGS[setting.baseline or ''].title.lower()}"
    if scores.pairwise:
        endings["By upstream's rule"] = "_upstream"
    count_columns = ["Scored", "Ties", "Unscored"] if scores.pairwise else ["Scored", "Unscored"]
    names = setting.parts if setting.supplied else NAMES
    cells: list[list[Cell]] = []
    for name in names:
        figures = [metrics[f"{name}{setting.suffix}{ending}"] for ending in endings.values()]
        counts = {}
        if name in PARTS:
            ties = sum(row.part(name).label == "tie" for row in rows)
            counts = {"Scored": figures[0].n, "Ties": ties, "Unscored": len(rows) - figures[0].n}
        cells.append([_TITLES[name], *map(figure_cell, figures), *map(counts.get, count_columns)])
    columns = ["Score", *endings, *count_columns]
    tags = {_TITLES[part]: _weak_tag(part, setting) for part in PARTS}
    return Table(columns, cells, title, 2, tags=tags)


def _weak_tag(part: str, setting: HistorySetting) -> str:
    return f"weak on {part} ({setting.name})"


def _weak_parts(row: ConvBenchRow, top: float) -> Iterator[str]:
    for part in row.setting.parts:
        value = row.part(part).value
        if value is not None and value < top / 2:
            yield _weak_tag(part, row.setting)


def _rule_notes(scores: ConvBenchScores, options: Json) -> Iterator[Note]:
    """How the pairs were judged, and where upstream's rule differs."""
    if not scores.pairwise:
        return
    ties = options.get("ties", True)
    if options["positions"] == "both":
        text = "Each pair is judged in both orders. A flip is a tie, and half a win."
    elif ties:
        text = "Each pair is judged once, in the paper's position. A tie is half a win."
    else:
        text = "Each pair is judged once, in the paper's position. The judge must choose."
    text += " Upstream's rule takes the paper's position, and counts ties and failures as losses."
    if ties:
        text += " Its judge may not call a tie, so for figures like its own, add --no-ties."
    yield Note(text, "muted")
    if options["turn_judgements"] and any(setting.supplied for setting in scores.rows):
        if options["supplied_verdict"] == "reference":
            yield Note(
                "As upstream does, the overall judge was told that the reference won each supplied "
                "turn, though both sides are the same text. That counts against the model's S0.",
                "warning",
            )
        else:
            yield Note(
                "Upstream tells the overall judge that the reference won each supplied turn. For "
                "its S0 in those settings, grade again with --supplied-verdict reference.",
                "muted",
            )


def _plot(scores: ConvBenchScores, metrics: Metrics) -> Plot:
    series = {
        setting.name: {part: metrics[part + setting.suffix] for part in setting.parts}
        for setting in scores.rows
    }
    unit = "Won against the reference, %" if scores.pairwise else "Mean rating"
    axis = "Perception, reasoning, creation, overall"
    return interval_plot("By turn", PARTS, series, axis_titles=(axis, unit), top=scores.top)


def _categories(setting: HistorySetting, categories: Mapping[str, Metrics]) -> tuple[Table, Table]:
    """The largest few of each part, and a table of them all, which only the HTML page shows."""
    largest: list[Sequence[Cell]] = []
    every: list[Sequence[Cell]] = []
    for part, figures in categories.items():
        rows = [(part, " ".join(name.split()), f, f.n) for name, f in figures.items()]
        largest += rows[:_CATEGORIES_SHOWN]
        every += rows
    columns = ["Part", "Category", "Score", "n"]
    where = setting.title.lower()
    rest = every if len(every) > len(largest) else []
    return (
        Table(columns, largest, f"The largest categories ({where})", 1),
        Table(columns, rest, f"Every category ({where})", 1, searchable=True, preview=0),
    )


def _published(metrics: Metrics, partial: bool) -> list[Block]:
    ours = [metrics.get(f"{name}_upstream", Figure(None)) for name in _PUBLISHED_COLUMNS.values()]
    caution = (
        "From Liu et al. (2024), on 577 conversations, by upstream's rule. P is perfect "
        "perception, and PR adds perfect reasoning. Their judge was gpt-3.5-turbo, and our prompts "
        "are worded differently, so take these rows as context."
    )
    this_run = {"This run (partial)" if partial else "This run": [figure.value for figure in ours]}
    return published_results(_PUBLISHED_COLUMNS, {**this_run, **_PUBLISHED_ROWS}, caution)


def _transcripts(run: Run, rows: Sequence[ConvBenchRow]) -> Block:
    answered = sorted((row for row in rows if row.record), key=_worst_first)
    items = [
        Transcript(
            f"{row.id}: {row.record['categories'][-1]}",
            ", ".join(f"{part} {_outcome(row.part(part))}" for part in row.setting.parts),
            list(_entries(run, row)),
            list(_weak_parts(row, 1 if run.options["grading"] == "pairwise" else 10)),
        )
        for row in answered[:TRANSCRIPTS]
    ]
    return worst_transcripts(run, "Conversations", items, len(answered), _PICTURE_SIDE)


def _worst_first(row: ConvBenchRow) -> tuple[bool, float]:
    values = [row.part(part).value for part in row.setting.parts]
    return None not in values, sum(value or 0 for value in values) / len(values)


def _outcome(verdict: Verdict) -> str:
    if verdict.value is None:
        return "unscored"
    if verdict.flipped:
        return "flipped with the order"
    return _OUTCOMES.get(verdict.label or "") or f"{verdict.value:.3g} of 10"


def _entries(run: Run, row: ConvBenchRow) -> Iterator[Entry]:
    record = row.record
    yield Entry("Caption, for the judge alone", record["caption"], run.pictures(record["pictures"]))
    sides = (" (A)", " (B)") if run.options["grading"] == "pairwise" else ("", "")
    if run.options["positions"] == "paper" and record["position"]:
        sides = sides[::-1]
    for turn, answer in enumerate(record["answers"]):
        yield Entry(f"Question {turn + 1}: {record['categories'][turn]}", record["questions"][turn])
        if turn < row.setting.supplied:
            yield Entry("Reference, supplied as the model's answer", answer)
            continue
        yield Entry(f"Model{sides[0]}", answer)
        yield Entry(f"Reference{sides[1]}", record["references"][turn])
        if PARTS[turn] == "S3" and record["demands"] and run.options["focus_points"]:
            yield Entry("Focus points", record["demands"])
        yield _judgement(f"Turn {turn + 1}", row.part(PARTS[turn]))
    yield _judgement("Overall", row.verdict)


def _judgement(title: str, verdict: Verdict) -> Entry:
    return Entry(f"{title}: {_outcome(verdict)}", verdict.error or verdict.reason or "")
