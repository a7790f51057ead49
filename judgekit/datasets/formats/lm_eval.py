"""The samples that lm-evaluation-harness writes with `--log_samples`."""

from typing import Any

from judgekit.datasets.chats import is_chat
from judgekit.datasets.formats.samples import Sample, asked, converted, notice, present
from judgekit.datasets.table import Dataset, Row
from judgekit.datasets.values import list_in_cell
from judgekit.types import Json

_RENAMED = {"doc_id": "id", "target": "reference", "filtered_resps": "prediction"}


def read(table: Dataset) -> Dataset | None:
    if table.flat or not {"target", "filtered_resps"} <= {*table.columns}:
        return None
    filters: dict[str, None] = {}

    def sample(row: Row) -> Sample:
        filters[str(row.get("filter"))] = None
        return _sample(row)

    samples = converted(table, "lm-evaluation-harness's samples", sample, _RENAMED)
    if len(filters) > 1:
        notice(
            "%s has a row for each of the filters %s. Add --by filter to see them apart.",
            *(table.name, ", ".join(filters)),
        )
    return samples


def _sample(row: Row) -> Sample:
    requests = [_numbered(request) for request in _numbered(row.get("arguments") or [])]
    replies, target = row.get("filtered_resps"), row.get("target")
    # A list of targets is saved as its repr.
    target = (isinstance(target, str) and list_in_cell(target)) or target
    fields = present({"id": row.get("doc_id")}) | (_question(requests[0][0]) if requests else {})
    if len(requests) > 1 and all(isinstance(request[1], str) for request in requests):
        fields |= _choice(requests, replies, target)
    else:
        # A likelihood is no answer, so a task that only measures one has no prediction.
        if not requests or isinstance(requests[0][-1], dict):
            fields["prediction"] = _single(replies)
        fields["reference"] = target
    metrics = row.get("metrics") or ()
    # A metric over the whole corpus, such as BLEU, saves its inputs in place of a score.
    scores = {m: (row.get(m), None) for m in metrics if isinstance(row.get(m), int | float)}
    return Sample(
        fields,
        present(row.values, ("doc_id", "metrics", *scores)),
        dict(scores),
        repeat=row.get("filter") if "id" in fields else None,
        group=row.get("doc_id"),
    )


def _numbered(items: Any) -> Any:
    """Newer releases save a list as an object with the keys `arg_0`, `arg_1` and so on."""
    if not isinstance(items, dict):
        return items
    return [items[key] for key in sorted(items, key=lambda key: (len(key), key))]


def _question(prompt: Any) -> Json:
    prompt = _single(prompt)
    chat = list_in_cell(prompt) if isinstance(prompt, str) else prompt
    return asked(chat) if chat and is_chat(chat) else {"question": prompt}


def _choice(requests: list[Any], replies: list[Any], target: Any) -> Json:
    """In multiple choice, the answer is the likeliest option, as the metric `acc` has it."""
    # The options are the continuations, or else, as in Winogrande, the contexts.
    side = 1 if len({request[1] for request in requests}) > 1 else 0
    # Mutual information adds a copy of each request with no context.
    options = [request[side].strip() for request in requests if request[0] or not requests[0][0]]
    best = max(range(len(options)), key=lambda index: float(replies[index][0]))
    indexes = str(target).strip("[]").split(",")
    if all(index.strip().isdecimal() and int(index) < len(options) for index in indexes):
        target = _single([options[int(index)] for index in indexes])
    return {"prediction": options[best], "reference": target}


def _single(value: Any) -> Any:
    while isinstance(value, list) and len(value) == 1 and not is_chat(value):
        value = value[0]
    return value
