"""ConvBench's report."""

from collections.abc import Mapping, Sequence

from judgekit.benchmarks.convbench import published
from judgekit.benchmarks.convbench.rows import PARTS, read_rows
from judgekit.benchmarks.convbench.scores import NAMES, Scores, judged_parts
from judgekit.benchmarks.convbench.settings import SETTINGS, Setting
from judgekit.benchmarks.convbench.transcripts import transcripts
from judgekit.benchmarks.convbench.units import PARTIAL
from judgekit.benchmarks.protocol import Findings, Run
from judgekit.reports import Block, Cell, Heading, Note, Plot, Table, Tile, Tiles, counted
from judgekit.reports.charts import interval_plot
from judgekit.types import Figure, Json

_TITLES = {
    "R1": "R1 headline",
    "R2": "R2 mean of turns",
    "S1": "S1 perception",
    "S2": "S2 reasoning",
    "S3": "S3 creation",
    "S0": "S0 overall",
}
_CATEGORIES_SHOWN = 4
Metrics = Mapping[str, Figure]


def findings(run: Run) -> Findings:
    rows = list(read_rows(run))
    scores = Scores(rows, run.options)
    metrics = scores.ours() | scores.upstream() | scores.position_figures()
    first = next(iter(scores.rows))
    categories = scores.by_category(first)
    largest, every = _categories(first, categories)
    partial = any(note.startswith(PARTIAL) for note in run.notes)
    truncated = sum(row.facts.get("truncated", 0) for row in rows)
    blocks: list[Block] = [
        _headline(scores, first, metrics, partial),
        *(_table(scores, setting, metrics) for setting in scores.rows),
        *_rules(scores, run.options, truncated),
        _plot(scores, metrics),
        largest,
        *(_published(metrics, partial) if scores.pairwise else ()),
        *transcripts(run, rows),
        every,
    ]
    details = {
        "conversations": len(scores.rows[first]),
        "partial": partial,
        "truncated": truncated,
        "by_category": {
            part: {name: figure.to_dict() for name, figure in figures.items()}
            for part, figures in categories.items()
        },
    }
    return Findings(metrics, blocks, details)


def _headline(scores: Scores, setting: Setting, metrics: Metrics, partial: bool) -> Tiles:
    name = "S0" if setting.supplied else "R1"
    unit = "% won against the reference" if scores.pairwise else "0 to 10"
    label = f"{name}{' (partial)' * partial}, {unit}"
    tiles = [Tile.of(label, metrics[f"{name}{setting.suffix}"], 2)]
    if steady := metrics.get("position_consistency"):
        tiles += [
            Tile.of("Same verdict in both orders", steady, 2),
            Tile.of("First position wins (0.5 is fair)", metrics["first_position_rate"], 2),
        ]
    return Tiles(tiles)


def _table(scores: Scores, setting: Setting, metrics: Metrics) -> Table:
    rows = scores.rows[setting]
    endings = {"Won, %" if scores.pairwise else "Rating": ""}
    title = setting.title
    if f"S0{setting.suffix}_gain" in metrics:
        endings["Gain"] = "_gain"
        title += f", with the paired gain over {SETTINGS[setting.baseline or ''].title.lower()}"
    if scores.pairwise:
        endings["By upstream's rule"] = "_upstream"
    cells: list[list[Cell]] = []
    for name in judged_parts(setting) if setting.supplied else NAMES:
        figures = [metrics[f"{name}{setting.suffix}{ending}"] for ending in endings.values()]
        counts: list[Cell] = [None] * (2 + scores.pairwise)
        if name in PARTS:
            ties = [sum(row.part(name).label == "tie" for row in rows)] * scores.pairwise
            counts = [figures[0].n, *ties, len(rows) - figures[0].n]
        cells.append([_TITLES[name], *(None if f.value is None else f for f in figures), *counts])
    columns = ["Score", *endings, "Scored", *["Ties"] * scores.pairwise, "Failed"]
    return Table(columns, cells, title, 2)


def _rules(scores: Scores, options: Json, truncated: int) -> list[Block]:
    notes: list[Block] = []
    if scores.pairwise:
        orders = "Each pair is judged once, in the paper's position. A tie is half a win."
        if options["positions"] == "both":
            orders = "Each pair is judged in both orders. A flip is a tie, and half a win."
        upstream = (
            "Upstream's rule takes the paper's position, and counts ties and failures as losses."
        )
        notes.append(Note(f"{orders} {upstream}", "muted"))
    if scores.pairwise and options["turn_judgements"] and any(s.supplied for s in scores.rows):
        if options["supplied_verdict"] == "reference":
            text = (
                "As upstream does, the overall judge was told that the reference won each supplied "
                "turn, though both sides are the same text. That counts against the model's S0."
            )
            notes.append(Note(text, "warning"))
        else:
            text = (
                "Upstream tells the overall judge that the reference won each supplied turn. For "
                "its S0 in those settings, grade again with --supplied-verdict reference."
            )
            notes.append(Note(text, "muted"))
    if truncated:
        text = (
            f"--model-max-tokens cut off {counted(truncated, 'answer')}, each judged as it stands."
        )
        notes.append(Note(text, "warning"))
    return notes


def _plot(scores: Scores, metrics: Metrics) -> Plot:
    series = {
        setting.name: {part: metrics[part + setting.suffix] for part in judged_parts(setting)}
        for setting in scores.rows
    }
    unit = "Won against the reference, %" if scores.pairwise else "Mean rating"
    axis = "Perception, reasoning, creation, overall"
    return interval_plot("By turn", PARTS, series, axis_titles=(axis, unit), top=scores.top)


def _categories(setting: Setting, categories: Mapping[str, Metrics]) -> tuple[Table, Table]:
    """The largest few of each part, and a list of all that only a page has room for."""
    largest: list[Sequence[Cell]] = []
    every: list[Sequence[Cell]] = []
    for part, figures in categories.items():
        rows = [(part, " ".join(name.split()), f, f.n) for name, f in figures.items()]
        largest += rows[:_CATEGORIES_SHOWN]
        every += rows
    columns, where = ["Part", "Category", "Score", "n"], setting.title.lower()
    rest = every if len(every) > len(largest) else []
    return (
        Table(columns, largest, f"The largest categories ({where})", 1),
        Table(columns, rest, f"Every category ({where})", 1, searchable=True, preview=0),
    )


def _published(metrics: Metrics, partial: bool) -> list[Block]:
    ours = [metrics.get(f"{name}_upstream", Figure(None)) for name in published.COLUMNS.values()]
    rows: list[Sequence[Cell]] = [(f"This run{' (partial)' * partial}", *(f.value for f in ours))]
    rows += [(model, *values) for model, values in published.ROWS.items()]
    caution = (
        "From Liu et al. (2024), on 577 conversations, by upstream's rule. P is perfect "
        "perception, and PR adds perfect reasoning. Their judge was gpt-3.5-turbo, and our prompts "
        "are worded differently and allow a tie, so take these rows as context."
    )
    return [
        Heading("Published results"),
        Table(["Model", *published.COLUMNS], rows, digits=2),
        Note(caution, "muted"),
    ]
