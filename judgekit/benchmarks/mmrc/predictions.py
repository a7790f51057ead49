"""Answers to MMRC's questions that were made elsewhere."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from judgekit.benchmarks.mmrc.conversation import Conversation
from judgekit.benchmarks.mmrc.turns import filled
from judgekit.benchmarks.replies import brought_answer
from judgekit.datasets import as_text, fold, map_columns, read_table
from judgekit.errors import DataError, excerpt


def read_predictions(
    path: Path, conversations: Sequence[Conversation]
) -> tuple[dict[str, str], list[str]]:
    """Each question's answer, and the file's ids that match no question."""
    table = read_table(path, expect=["question_id"])
    named = {fold(name): name for name in table.columns}
    own_id, error = named.get("questionid"), named.get("error", "")
    columns = map_columns(table, ["id", "group", "prediction"], {"id": own_id} if own_id else {})
    if not {"id", "prediction"} <= columns.keys():
        raise DataError(
            f"{path} needs the columns id (CONVERSATION/QUESTION) and prediction, or "
            f"conversation_id, question_id and prediction. It has {', '.join(table.columns)}."
        )
    known: set[str] = set()
    by_short_id = defaultdict(list)
    for conversation in conversations:
        for question in conversation.questions:
            known.add(question.id)
            by_short_id[question.id.removeprefix(f"{conversation.group}/")].append(question.id)

    answers: dict[str, str | None] = {}
    unmatched = []
    for where, values in table:
        name = filled(values.get(columns["id"])) or ""
        group = filled(values.get(columns.get("group", "")))
        matches = [each for each in (f"{group}/{name}", name) if each in known][:1]
        matches = matches or ([] if group else by_short_id.get(name, []))
        if len(matches) > 1:
            raise DataError(
                f"{where}: several conversations have a question {excerpt(name)}. "
                f"Write its id in full, as in {excerpt(matches[0])}."
            )
        if not matches:
            unmatched.append(f"{group}/{name}" if group and "/" not in name else name)
        elif matches[0] in answers:
            raise DataError(f"{where} is a second answer to {excerpt(matches[0])}. Keep one.")
        else:
            text = as_text(values.get(columns["prediction"]))
            answers[matches[0]] = brought_answer(text, values.get(error))
    if not (answers or unmatched):
        raise DataError(f"{path} has no rows. It needs one for each answer.")
    if not answers:
        raise DataError(
            f"No id in {path} is that of a question. It has {excerpt(unmatched[:3])}, and the "
            f"data has {excerpt(sorted(known)[:3])}."
        )
    return {name: text for name, text in answers.items() if text is not None}, unmatched
