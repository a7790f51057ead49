"""A number with its uncertainty."""

from dataclasses import dataclass

from judgekit.core.types.json import Json

Interval = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Figure:
    """A statistic, its 95% interval and the number of rows behind it.

    An undefined figure has no value, and `why` says what is missing.
    """

    value: float | None
    ci: Interval | None = None
    n: int = 0
    why: str | None = None

    def scaled(self, factor: float) -> "Figure":
        """The same figure in other units; `factor` is positive, such as 100 for percent."""
        value = None if self.value is None else self.value * factor
        ci = self.ci and (self.ci[0] * factor, self.ci[1] * factor)
        return Figure(value, ci, self.n, self.why)

    def to_dict(self) -> Json:
        data: Json = {"value": self.value, "ci": self.ci and list(self.ci), "n": self.n}
        return data | {"why": self.why} if self.why else data

    def __format__(self, spec: str) -> str:
        """The value and its interval, both in the format `spec`.

        >>> f"{Figure(0.5, (0.25, 0.75)):.2f}"
        '0.50 [0.25, 0.75]'
        """
        spec = spec or ".3f"
        if self.value is None:
            return f"undefined ({self.why})" if self.why else "undefined"
        if self.ci is None:
            return f"{self.value:{spec}} [no interval]"
        return f"{self.value:{spec}} [{self.ci[0]:{spec}}, {self.ci[1]:{spec}}]"
