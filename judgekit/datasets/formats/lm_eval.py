"""The samples that lm-evaluation-harness writes with `--log_samples`."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from judgekit.core.types import digest
from judgekit.datasets.chats import is_chat
from judgekit.datasets.formats.lm_eval_targets import HarnessRow, final_number, reference_reader
from judgekit.datasets.formats.samples import Sample, asked_in, converted, laid_out, notice, present
from judgekit.datasets.table import Dataset, Row, field_of
from judgekit.datasets.values import list_in_cell

_NAME = "lm-evaluation-harness's samples"
_METRIC = re.compile(r"acc(_\w+)?|\w+_acc|exact_match|em|f1|math_verify|pass(@|_at_)\d+")
"""Older releases do not list a row's metrics, so the usual ones are known by name."""
_MARKS = ("acc", "acc_norm", "exact_match", "em")
"""The metrics that say whether the answer matched the target."""


def read(table: Dataset) -> Dataset | None:
    if table.flat or not {"target", "filtered_resps"} <= {*table.columns}:
        return None
    named = replace(table, rows=partial(_with_filters, table))
    several_filters = len({row.get("filter") for row in named}) > 1
    if several_filters:
        table = named
    reference_of = reference_reader(lambda: (each for _, each in laid_out(table, _NAME, _parsed)))
    renamed = {"doc_id": "id", "target": "reference", "filtered_resps": "prediction"}
    if reference_of is None:
        renamed["target"] = "source_target"
        notice("%s: its targets are not the right answers, so it has no reference.", table.name)

    def sample(row: Row) -> Sample:
        parsed = _parsed(row)
        fields = present({"id": row.get("doc_id")}) | parsed.asked
        if parsed.answers:
            fields["prediction"] = parsed.prediction
        scores = _scores(row)
        rest = present(row.values, ("doc_id", "metrics", *scores))
        if reference_of is not None:
            fields["reference"] = reference_of(parsed)
        elif "target" in rest:
            rest["source_target"] = rest.pop("target")
        if several_filters:
            fields["system"] = _system(row)
        failed = parsed.answers and parsed.prediction is None
        return Sample(
            fields,
            rest,
            scores,
            error="the model gave no reply" if failed else None,
            repeat=fields.get("system") if "id" in fields else None,
            group=row.get("doc_id"),
        )

    return replace(converted(table, _NAME, sample, renamed), repeats_answers=several_filters)


def _with_filters(table: Dataset) -> Iterator[Row]:
    """The rows, each with its filter's name.

    Older releases name none, and write all the documents once for each filter.
    """
    seen: Counter[str] = Counter()
    for row in table:
        name = row.get("filter")
        if name is None:
            document = digest([row.get("doc_id"), row.get("doc"), row.get("arguments")])
            if row.get("doc_id") is None:
                seen.clear()
            seen[document] += 1
            name = f"filter {seen[document]}"
        yield replace(row, values=row.values | {"filter": str(name)})


def _system(row: Row) -> str:
    """Names the model and the filter, since each filter makes its own answers of the replies."""
    models = [str(value) for key, value in row.values.items() if field_of(key) == "system"]
    return " / ".join([*models, row.get("filter")])


def _scores(row: Row) -> dict[str, tuple[Any, Any]]:
    metrics = row.get("metrics") or filter(_METRIC.fullmatch, row.values)
    # A metric over the whole corpus, such as BLEU, saves its inputs in place of a score.
    return {m: (row.get(m), None) for m in metrics if isinstance(row.get(m), int | float)}


def _parsed(row: Row) -> HarnessRow:
    requests = [_as_list(request) for request in _as_list(row.get("arguments") or [])]
    replies = row.get("filtered_resps")
    target = row.get("target")
    doc = row.get("doc")
    if isinstance(target, str):
        target = list_in_cell(target) or target  # A list of targets is saved as its repr.
    scores = _scores(row)
    mark = next((name for name in _MARKS if name in scores), None)
    parsed = HarnessRow(
        asked=asked_in(_unwrapped(requests[0][0])) if requests else {},
        target=target,
        doc=doc if isinstance(doc, dict) else {},
        mark=row.get(mark) if mark else None,
        metrics=tuple(scores),
    )
    if len(requests) > 1 and all(isinstance(request[1], str) for request in requests):
        return _choice(parsed, requests, replies, by_length=mark == "acc_norm")
    if requests and not any(isinstance(argument, dict) for argument in requests[0][1:2]):
        return replace(parsed, answers=False)  # The task only measures a likelihood.
    # Further requests, as SQuAD makes, measure likelihoods beside the answer.
    prediction = _unwrapped(replies[0] if len(requests) > 1 else replies)
    return replace(parsed, prediction=final_number(prediction, parsed))


def _as_list(items: Any) -> Any:
    """The items as a list. Newer releases save one as an object, under `arg_0`, `arg_1`, …"""
    if not isinstance(items, dict):
        return items
    return [items[key] for key in sorted(items, key=lambda key: (len(key), key))]


def _choice(
    parsed: HarnessRow, requests: list[Any], replies: Any, *, by_length: bool
) -> HarnessRow:
    """In multiple choice, the answer is the likeliest option, as the task's own metric has it."""
    if requests[0][0]:  # Mutual information adds a copy of each request with no context.
        requests = [request for request in requests if request[0]]
    options = [request[1].strip() for request in requests]
    if len(set(options)) == 1 and requests[0][0] != requests[1][0]:
        # As in Winogrande, each option ends a context, and what follows it is shared.
        contexts = [asked_in(_unwrapped(request[0])).get("question", "") for request in requests]
        start = _shared_words(contexts)
        question = f"{start}_ {options[0]}"
        parsed = replace(parsed, asked=parsed.asked | {"question": question}, fills_gap=True)
        options = [context.removeprefix(start).strip() for context in contexts]
    likelihoods = [float(replies[index][0]) for index in range(len(options))]
    if by_length:
        likelihoods = [x / max(len(o), 1) for x, o in zip(likelihoods, options, strict=True)]
    best = likelihoods.index(max(likelihoods))
    return replace(parsed, prediction=options[best], options=tuple(options))


def _shared_words(texts: list[str]) -> str:
    """The whole words with which all the texts start."""
    start = os.path.commonprefix(texts)  # noqa: RUF071 (these are texts, and not paths)
    return start[: max(start.rfind(" "), start.rfind("\n")) + 1]


def _unwrapped(value: Any) -> Any:
    while isinstance(value, list) and len(value) == 1 and not is_chat(value):
        value = value[0]
    return value
