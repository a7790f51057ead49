"""promptfoo's results, as `promptfoo eval -o` writes them in JSON or JSON Lines."""

import re
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from judgekit.core.types import Json, digest
from judgekit.datasets.formats.samples import Sample, asked_in, converted, cut_off, failure, present
from judgekit.datasets.table import Dataset, Row, field_of

_ERROR = 2
"""The `failureReason` of a call that failed. That of a failed assertion is 1."""
_NAME_THE_ANSWER = ("equals", "factuality", "similar", "contains", "icontains")
_LONGEST_LABEL = 40
# promptfoo marks only some of its graders' failures, and older releases mark none. The rest are
# known by how the reason starts, which is then promptfoo's or a provider's text and not a judge's.
_GRADER_FAILED = re.compile(
    r"Could not (extract JSON|perform remote grading|parse)"
    r"|[\w-]+ produced (a )?malformed response"
    r"|Error (parsing|calling|running)\b[^:\n]{0,40}:"
    r"|(No output|No embedding|Embedding not found)$"
    r"|Unknown error fetching"
    r"|Invalid (select-best verdict|similarity score|regex pattern|category value):"
    r"|Unsupported metric:"
    r"|(\w+ )?API (call |response )?error\b ?[:(\d]"
    r"|(\w*Error|Webhook error|Rate limit(ed| exceeded)):"
    r"|Request (timed out|failed) after"
    r"|(Python code execution|Ruby code execution|Search rubric evaluation) failed:"
    r"|Custom function threw error:"
)

Column = tuple[str, str]
"""One column of promptfoo's own table: a provider, and what tells its prompt from the others."""


def read(table: Dataset) -> Dataset | None:
    if table.flat or not {"provider", "prompt", "vars", "success", "score"} <= {*table.columns}:
        return None
    sample = partial(_sample, systems=_systems(table))
    return converted(table, "promptfoo's results", sample, {"response": "prediction"})


def records_in(document: Json, path: Path) -> list[Any] | None:
    summary = document["results"] if isinstance(document.get("results"), dict) else document
    records = summary.get("results")
    return records if isinstance(records, list) and {"stats", "version"} <= summary.keys() else None


def _column(row: Row) -> Column:
    provider = row.get("provider.label") or row.get("provider.id") or row.get("provider")
    prompt = row.get("promptIdx")
    if prompt is None:
        prompt = row.get("promptId") or row.get("prompt.label")
    return str(provider), str(prompt)


def _systems(table: Dataset) -> dict[Column, str]:
    """A name for each provider with each of its prompts, since each pair is a system of its own."""
    labels: dict[str, dict[str, str]] = {}
    for row in table:
        provider, prompt = _column(row)
        labels.setdefault(provider, {}).setdefault(prompt, str(row.get("prompt.label") or ""))
    names = {}
    for provider, prompts in labels.items():
        distinct = len(set(prompts.values())) == len(prompts)
        # A prompt that was given no label has its whole template as one.
        short = all(0 < len(x) <= _LONGEST_LABEL and x.isprintable() for x in prompts.values())
        # Rows are written as they finish, so a prompt's number comes from its index.
        for number, prompt in enumerate(sorted(prompts, key=lambda key: (len(key), key)), 1):
            if len(prompts) == 1:
                names[provider, prompt] = provider
            elif distinct and short:
                names[provider, prompt] = f"{provider} / {prompts[prompt]}"
            else:
                names[provider, prompt] = f"{provider} / prompt {number}"
    return names


def _sample(row: Row, systems: dict[Column, str]) -> Sample:
    variables = row.get("vars") or {}
    fields = {"id": row.get("testIdx")} if "testIdx" in row.values else {}
    fields |= asked_in(row.get("prompt.raw"))
    fields["prediction"] = row.get("response.output")
    fields |= present({"reference": _expected(row)})
    for name, value in variables.items():
        if (field := field_of(name)) in ("reference", "context", "passages"):
            fields[field] = value
    fields["system"] = systems[_column(row)]
    return Sample(
        fields,
        present(row.values, ("score", "success", "namedScores")),
        _scores(row),
        error=_failure(row),
        repeat=row.get("promptIdx") if "id" in fields else None,
        # Each repeat of a test has a number of its own, so its variables identify it.
        group=digest(variables or row.get("testIdx"))[:12],
    )


def _failure(row: Row) -> str | None:
    """Why the provider gave no answer; None if it gave one."""
    output = row.get("response.output")
    if error := row.get("response.error"):
        return failure(error)
    # `error` also holds the reason why an assertion failed, so it is no sign by itself.
    if row.get("failureReason") == _ERROR or output is None:
        return failure(row.get("error") or "the provider gave no output")
    stop = row.get("response.finishReason") or row.get("response.raw.choices.0.finish_reason")
    return cut_off(output, stop)


def _expected(row: Row) -> Any:
    """The answer that the test's assertions expect, if they name just one."""
    # An assertion with a transform is about some part of the output, and not about the answer.
    checks = [check for check in row.get("testCase.assert") or () if not check.get("transform")]
    for kind in _NAME_THE_ANSWER:
        values = [check.get("value") for check in checks if check.get("type") == kind]
        if len(values) != 1:
            continue
        if variable := re.fullmatch(r"\{\{\s*([\w.]+)\s*\}\}", str(values[0])):
            return row.get(f"vars.{variable[1]}")
        return None if re.search(r"\{\{|^file://|^package:", str(values[0])) else values[0]
    return None


def _scores(row: Row) -> dict[str, tuple[Any, Any]]:
    """The test's own score, and one for each metric or, where none is named, kind of assertion.

    promptfoo gives a 0 when its grader fails, so every score that includes one is left blank.
    """
    checks: dict[str, list[Json]] = {}
    for result in row.get("gradingResult.componentResults") or ():
        assertion = result.get("assertion") or {}
        if name := assertion.get("metric") or assertion.get("type"):
            checks.setdefault(str(name), []).append(result)
    broken = _grader_failed(row.get("gradingResult") or {})
    named = row.get("namedScores") or {}

    # A metric with no assertions of its own is derived from others, such as a failed one.
    metrics: dict[str, tuple[Any, Any]] = {
        name: (None if broken else value, None) for name, value in named.items()
    }
    for name, results in checks.items():
        value = named.get(name, fmean(result.get("score") or 0 for result in results))
        if any(map(_grader_failed, results)):
            value = None
        metrics[name] = (value, "\n".join(result.get("reason") or "" for result in results))

    scores = {
        "score": (None if broken else row.get("score"), row.get("gradingResult.reason")),
        "success": (None if broken else int(bool(row.get("success"))), None),
    }
    for name, score in metrics.items():
        scores[f"{name}_metric" if name in ("score", "success") else name] = score
    return scores


def _grader_failed(result: Json) -> bool:
    """Whether a result, or any that it is made of, records a failure in place of a verdict."""
    if (result.get("metadata") or {}).get("graderError"):
        return True
    if parts := result.get("componentResults"):
        return any(map(_grader_failed, parts))
    # A negated assertion turns the failure's 0 into a pass.
    negated = str((result.get("assertion") or {}).get("type")).startswith("not-")
    if result.get("score") and not negated:
        return False
    return _GRADER_FAILED.match(str(result.get("reason"))) is not None
