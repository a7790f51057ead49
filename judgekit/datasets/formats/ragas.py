"""ragas's data sets and results. Their columns are already names that judgekit knows."""

import re
from dataclasses import replace

from judgekit.datasets.chats import is_chat
from judgekit.datasets.formats.samples import Sample, converted
from judgekit.datasets.table import Dataset, Row, field_of, first_rows
from judgekit.datasets.values import unpacked

_NAME = "a ragas file"
# The file does not say which columns are scores, and a further one may hold people's labels.
_METRIC = re.compile(
    r"(nv_\w+|(\w+_)?(faithfulness|context_(precision|recall|entity_recall|utilization))\w*"
    r"|answer_(relevancy|correctness|similarity|accuracy)|(semantic|non_llm_string)_similarity"
    r"|factual_correctness|noise_sensitivity|topic_adherence|(tool_call|agent_goal)_(accuracy|f1)"
    r"|(bleu|rouge|chrf|summary)_score|exact_match|string_present|domain_specific_rubrics"
    r"|context_relevance|response_groundedness)(\(.*\))?"
)


def read(table: Dataset) -> Dataset | None:
    if "user_input" not in table.columns:
        return None
    scores = tuple(
        column
        for column in table.columns
        if _METRIC.fullmatch(column) and not re.search("human|label|reason", column)
    )
    has_answer = "prediction" in map(field_of, table.columns)
    if not has_answer and any(_chat(row) for row in first_rows(table)):
        table = converted(table, _NAME, _conversation, {"user_input": "messages"})
    elif not scores and "retrieved_contexts" not in table.columns:
        return None
    return replace(table, format=_NAME, scores=scores)


def _chat(row: Row) -> object:
    value = unpacked(row.get("user_input"))
    return value if is_chat(value) else None


def _conversation(row: Row) -> Sample:
    others = {name: value for name, value in row.values.items() if name != "user_input"}
    return Sample({"messages": _chat(row) or row.get("user_input"), **others})
