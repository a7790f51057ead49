"""Mem-Gallery's report: scores by subtask, published results and transcripts."""

from judgekit.benchmarks.memgallery.data import SUBTASKS
from judgekit.benchmarks.memgallery.scores import METRICS, UPSTREAM, all_figures, read_rows
from judgekit.benchmarks.memories.memory_run import spending_blocks
from judgekit.benchmarks.memories.report import RecallReport
from judgekit.benchmarks.protocol import Findings, Run
from judgekit.reports import Block, Cell, Heading, Note, Table

_LABELS = {"f1": "F1", "judge": "Judge", "em": "EM", "exact": "Exact", "bleu1": "BLEU-1"}
_BY_SUBTASK = (*_LABELS, "f1_corrected", "judge_upstream", "recall", "context_recall")
_PUBLISHED: list[list[Cell]] = [
    ["MuRAG", 0.6966, 0.8229],
    ["UniversalRAG", 0.6827, 0.8016],
    ["A-Mem", 0.6228, 0.7431],
    ["Full memory, text", 0.3625, None],
    ["Full memory, multimodal", 0.3354, None],
]


def findings(run: Run) -> Findings:
    report = RecallReport(run, read_rows(run), all_figures, _LABELS, SUBTASKS)
    shown = "pixels" if run.options["images"] == "pixels" else "captions"
    legend = [f"{code}: {SUBTASKS[code].lower()}" for code in SUBTASKS if code in report.subtasks]
    by_upstream = [
        (name, report.known[name], report.metrics[f"{name}_upstream"], rule)
        for name, rule in UPSTREAM.items()
        if name in report.known
    ]
    blocks: list[Block] = [
        *report.opening(f"{run.options['memory']}, with pictures as {shown}", "scenario"),
        Heading("By subtask"),
        report.subtask_table("f1", "bleu1", "em", "judge"),
        Note("; ".join(legend), "legend"),
        *report.subtask_plot("Answers", "f1", "judge"),
        *report.subtask_plot("Retrieval", "recall", "context_recall"),
        Heading("Retrieval, refusal and stricter measures"),
        report.measures({name: text for name, text in METRICS.items() if name not in _LABELS}),
        Note(_refusal_note(run, made_here=report.made_here), "muted"),
        *spending_blocks(report.spent),
        Heading("Against the paper"),
        Table(["Metric", "Ours", "By upstream's rule", "How it differs"], by_upstream),
        Table(["Memory", "F1", "Judge"], _PUBLISHED, "Published, with Qwen2.5-VL-7B answering", 4),
        Note(
            "These rows are a third party's transcription of Bei et al. (arXiv 2601.03515), not "
            "checked against the paper. Its prompts and judge differ from ours, so they are "
            "context only.",
            "muted",
        ),
    ]
    terms = {code: f"{name}." for code, name in SUBTASKS.items()}
    return report.findings(blocks, SUBTASKS, _BY_SUBTASK, terms)


def _refusal_note(run: Run, *, made_here: bool) -> str:
    reader = run.options["refusal_judge"] or "their wording, with no model"
    text = f"Refusals are recognised by {reader}."
    if made_here and run.options["refusal_hint"] == "unanswerable":
        text += (
            " As upstream, only the unanswerable questions were told that they may be declined, "
            "which flatters both rates. For a fair test, use --refusal-hint all."
        )
    return text
