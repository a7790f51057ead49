"""A language model as judge."""

import re
from dataclasses import replace
from functools import cache, partial
from statistics import fmean
from typing import Any, Literal

from judgekit.core.errors import RubricError
from judgekit.core.types import ANSWER_FIELDS, Case, Cause, Verdict, digest, without_reasoning
from judgekit.judges.parts import is_misnumbered, keyed_schema, parts_for, read_parts
from judgekit.judges.reading import Reading, read_reply, weighted_value
from judgekit.models import CallFailed, Model, Reply, Schema
from judgekit.rubrics import Level, Rubric, Scale
from judgekit.rubrics.loading import example_case
from judgekit.rubrics.runs import with_short_results

UNWEIGHTED = "The judge gave no usable token probabilities, so its stated grade was used."
REASONING_SET_ASIDE = "An answer opened with its model's reasoning, which the judge was not shown."
_FETCH_LINKS = ("openai/", "azure/", "openrouter/", "gpt-")


class LLMJudge:
    """Asks a model. `repeat` numbers one of several samples; `weighted` uses its logprobs.

    With `result_length`, it is shown no more of each tool's result than so many characters.
    """

    def __init__(
        self,
        model: Model,
        *,
        repeat: int = 0,
        weighted: bool = False,
        result_length: int | None = None,
    ) -> None:
        self.model = model
        self._repeat = repeat
        self._weighted = weighted
        self._placeholder: tuple[Rubric | None, str | None, str] = None, None, ""
        self.name = model.name
        self.fingerprint = digest("llm", model.fingerprint, repeat, weighted)[:16]
        self._result_length = result_length
        if result_length:
            self.fingerprint = digest(self.fingerprint, result_length)[:16]

    @property
    def sees(self) -> bool:
        return self.model.sees

    def check(self, rubric: Rubric) -> None:
        """A language model can apply any rubric that has a prompt."""
        if self._weighted and (rubric.parts or not rubric.scale.ordered):
            raise RubricError(f"The rubric {rubric.name!r} gives no single grade to weight.")

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        if link := self._unfetchable_link(case):
            error = f"{self.name} takes no link to an image. Download {link}, and give its path"
            return Verdict(error=error, cause=Cause.UNSUPPORTED)
        if self._result_length:
            case = with_short_results(case, self._result_length)
        # Users' own rubrics and checklists may be about the reasoning itself.
        shown = (
            _answers_without_reasoning(case)
            if rubric.builtin and rubric.parts != "checklist"
            else case
        )
        grade = self._grade_parts if rubric.parts else self._grade_whole
        try:
            verdict = await grade(rubric, shown)
        except CallFailed as failure:
            return _with_advice(failure.verdict, case)
        if shown is case:
            return verdict
        if rubric.parts == "claims":
            verdict = _with_claims_shifted(
                verdict, (case.prediction or "").rfind(shown.prediction or "")
            )
        return replace(verdict, warnings=(*verdict.warnings, REASONING_SET_ASIDE))

    def _unfetchable_link(self, case: Case) -> str | None:
        """A link that the provider would not fetch itself. litellm would, from this machine."""
        spec = self.model.spec
        for link in (image.url for image in case.all_images if image.url):
            is_secure = link.startswith("https:")
            by_anthropic = is_secure and spec.model.startswith(("anthropic/", "claude"))
            if not (spec.self_hosted or spec.model.startswith(_FETCH_LINKS) or by_anthropic):
                return link
        return None

    def _placeholder_prompt(self, rubric: Rubric, ability: str | None) -> str:
        """The prompt for no case at all. The last is kept, since most rows need the same one."""
        if not (self._placeholder[0] is rubric and self._placeholder[1] == ability):
            try:
                text = rubric.messages(replace(example_case(rubric), ability=ability))[1].text
            except RubricError:  # The user's template may need more of a case than placeholders.
                text = ""
            self._placeholder = rubric, ability, text
        return self._placeholder[2]

    async def _grade_parts(self, rubric: Rubric, case: Case) -> Verdict:
        parts = parts_for(rubric, case)
        if parts.settled:
            return parts.settled
        ask = partial(
            self.model.ask,
            rubric.messages(case),
            read=lambda reply: read_parts(reply.text, parts, case),
            repeat=self._repeat,
            like=partial(self._placeholder_prompt, rubric, case.ability),
        )
        try:
            verdict, reply = await ask(parts.schema)
        except CallFailed as failure:
            # A server of one's own enforces any schema at no cost, where a provider would not.
            keyed = keyed_schema(rubric, case) if self.model.spec.self_hosted else None
            if not (keyed and is_misnumbered(failure.raw or "", parts, case)):
                raise
            try:
                verdict, reply = await ask(keyed)
            except CallFailed as again:
                again.usage += failure.usage
                raise
            reply = replace(reply, usage=reply.usage + failure.usage)
        verdict = verdict or Verdict(0.0, reason=reply.text)
        warnings = verdict.warnings + reply.warnings
        return replace(
            verdict, warnings=warnings, usage=reply.usage, served_model=reply.served_model
        )

    async def _grade_whole(self, rubric: Rubric, case: Case) -> Verdict:
        keys = tuple(rubric.reply_keys)
        reading, reply = await self.model.ask(
            rubric.messages(case),
            _schema(tuple(rubric.reply_keys.values()), rubric.scale),
            lambda reply: read_reply(reply.text, rubric, case),
            repeat=self._repeat,
            like=partial(self._placeholder_prompt, rubric, case.ability),
            logprobs=self._weighted,
        )
        reading = reading or Reading((rubric.scale.levels[0],) * len(keys), reply.text)
        if not (rubric.criteria or self._weighted):
            (level,) = reading.levels
            return Verdict(
                *level,
                reading.reason,
                warnings=reply.warnings,
                usage=reply.usage,
                served_model=reply.served_model,
            )
        parts = {
            key: self._part(rubric.reply_keys[key], level, reading, reply, rubric.scale)
            for key, level in zip(keys, reading.levels, strict=True)
        }
        for key, reason in _reasons_by_criterion(reading.reason or "", rubric).items():
            parts[key] = replace(parts[key], reason=reason)
        weighted = all(part.weighted for part in parts.values()) if self._weighted else None
        if rubric.criteria:
            criteria = (replace(part, kind="criterion", name=key) for key, part in parts.items())
            whole = Verdict(
                fmean(part.value or 0 for part in parts.values()), parts=tuple(criteria)
            )
        else:
            whole = parts[keys[0]]
        warnings = reply.warnings
        if weighted is False:
            warnings += (UNWEIGHTED,)
        return replace(
            whole,
            reason=reading.reason,
            weighted=weighted,
            warnings=warnings,
            usage=reply.usage,
            served_model=reply.served_model,
        )

    def _part(
        self, key: str, level: Level, reading: Reading, reply: Reply, scale: Scale
    ) -> Verdict:
        if not self._weighted:
            return Verdict(level.value, level.label)
        value = reading.span and weighted_value(reply, reading.span, key, level, scale)
        if value is None:
            return Verdict(level.value, level.label, weighted=False)
        return Verdict(min(max(value, scale.low), scale.high), level.label, weighted=True)


def _with_advice(failure: Verdict, case: Case) -> Verdict:
    if failure.cause is Cause.TOO_LONG and any(each.role == "tool" for each in case.history):
        advice = "Name a judge that reads more, or cut long tool results with --shorten-results"
        return replace(failure, error=f"{(failure.error or '').rstrip('.')}. {advice}")
    return failure


def _answers_without_reasoning(case: Case) -> Case:
    """The case without the reasoning that opens its answers; the same object if there is none."""
    changes: dict[str, Any] = {
        name: answer
        for name in ANSWER_FIELDS
        if (text := getattr(case, name)) and (answer := without_reasoning(text)) != text
    }
    return replace(case, **changes) if changes else case


def _with_claims_shifted(verdict: Verdict, offset: int) -> Verdict:
    """The verdict with each claim's place moved on, to fit the text as it was given."""
    claims = [
        replace(claim, start=(claim.start or 0) + offset, end=(claim.end or 0) + offset)
        for claim in verdict.parts
    ]
    return replace(verdict, parts=tuple(claims))


def _reasons_by_criterion(reason: str, rubric: Rubric) -> dict[str, str]:
    """Splits a reason by criterion. The judge is asked to open each part with that one's name."""
    names = {name.rstrip(".").casefold(): name for name in rubric.criteria}
    if not names:
        return {}
    names |= {key.casefold(): name for name, key in rubric.reply_keys.items()}
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    _, *pieces = re.split(rf"(?:^|(?<=[\n.;!?]))[ \t*\"-]*({known})[.*\"]*:", reason, flags=re.I)
    found = zip(pieces[::2], pieces[1::2], strict=True)
    return {
        names[key]: text.strip(" *\n") for name, text in found if (key := name.casefold()) in names
    }


@cache
def _schema(keys: tuple[str, ...], scale: Scale) -> Schema:
    from pydantic import Field, create_model

    grade: Any = Literal[tuple(scale.choices)]
    # A key may hold a dot or a hyphen, so each is an alias of a field that Python accepts.
    fields: dict[str, Any] = {
        f"grade_{index}": (grade, Field(alias=key)) for index, key in enumerate(keys)
    }
    return Schema(create_model("Grade", reason=(str, ...), **fields))
