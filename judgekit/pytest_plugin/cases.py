"""An assertion's cases, each with the reading that older recordings know it by."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any

from judgekit.core.errors import DataError
from judgekit.core.types import Case, FailedCase
from judgekit.grading.cases import CaseMaker
from judgekit.results.migrations import values_as_recorded


@dataclass(frozen=True, slots=True, kw_only=True)
class RereadCase(Case):
    """A case whose messages an earlier release read in another way."""

    former: Case


class AssertedCaseMaker(CaseMaker):
    def check(self, values: Mapping[str, Any], number: int, where: str) -> Case:
        case = super().check(values, number, where)
        if isinstance(case, FailedCase):
            return case
        with suppress(DataError):  # No release could read it, so none recorded it.
            if before := values_as_recorded(values, self._picture, self._rubric.multi_turn):
                former = replace(self.make(before, number, where), id=case.id)
                if former.fingerprint != case.fingerprint:
                    own = {each.name: getattr(case, each.name) for each in fields(Case)}
                    return RereadCase(**own, former=former)
        return case
