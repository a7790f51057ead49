"""An assertion's cases, each with the reading that older recordings know it by."""

import copy
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

from judgekit.core.errors import DataError
from judgekit.core.types import Case, FailedCase
from judgekit.datasets import as_messages
from judgekit.grading.cases import CaseMaker
from judgekit.results.migrations import values_as_recorded


@dataclass(frozen=True, slots=True, kw_only=True)
class RereadCase(Case):
    """A case whose messages an earlier release read in another way."""

    formers: tuple[Case, ...]
    """Each of those readings, the latest first."""


class AssertedCaseMaker(CaseMaker):
    def check(self, values: Mapping[str, Any], number: int, where: str) -> Case:
        case = super().check(values, number, where)
        if isinstance(case, FailedCase):
            return case
        earlier = copy.copy(self)
        earlier.joins_answers = False
        readings = []
        with suppress(DataError):  # No release could read it, so none recorded it.
            if any(map(as_messages, values.values())):
                readings.append(earlier.make(values, number, where))
        with suppress(DataError):
            if before := values_as_recorded(values, self._picture, self._rubric.multi_turn):
                readings.append(earlier.make(before, number, where))
        formers = [each for each in readings if each.fingerprint != case.fingerprint]
        if not formers:
            return case
        own = {each.name: getattr(case, each.name) for each in fields(Case)}
        return RereadCase(**own, formers=tuple(formers))
