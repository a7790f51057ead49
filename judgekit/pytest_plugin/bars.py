"""The grades that an assertion accepts."""

from dataclasses import dataclass
from numbers import Real

from judgekit.errors import UsageError, excerpt
from judgekit.rubrics import Rubric, Scale

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Bar:
    least: float
    most: float
    scale: Scale

    @classmethod
    def of(cls, rubric: Rubric, at_least: float | None, at_most: float | None) -> "Bar":
        scale = rubric.scale
        limits: dict[str, object] = {"at_least": at_least, "at_most": at_most}
        if at_least is None and at_most is None:
            raise UsageError(
                f"Give at_least= or at_most=. The rubric {rubric.name!r} runs from "
                f"{scale.low:g} to {scale.high:g}."
            )
        for name, limit in limits.items():
            if not (
                limit is None
                or (isinstance(limit, Real) and scale.low <= float(limit) <= scale.high)
            ):
                raise UsageError(
                    f"{name}={excerpt(limit)} is not on the scale of the rubric {rubric.name!r}, "
                    f"which runs from {scale.low:g} to {scale.high:g}. Change it, or give rubric=."
                )
        least = scale.low if at_least is None else at_least
        most = scale.high if at_most is None else at_most
        if least > most:
            raise UsageError(f"No grade is at least {least:g} and at most {most:g}.")
        return cls(least, most, scale)

    def met_by(self, value: float) -> bool:
        return bool(self.least - _ROUNDING <= value <= self.most + _ROUNDING)

    def is_perfection(self, mean: float) -> bool:
        """Whether it asks for an end of the scale on every row, and got it. No interval can."""
        ends = (self.scale.low, self.scale.high)
        return self.least == self.most and self.least in ends and self.met_by(mean)

    def __str__(self) -> str:
        if self.most == self.scale.high:
            return f"at least {self.least:g}"
        if self.least == self.scale.low:
            return f"at most {self.most:g}"
        return f"from {self.least:g} to {self.most:g}"
