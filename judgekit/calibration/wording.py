"""How a calibration's figures are put into words."""

from judgekit.calibration.study import Coding
from judgekit.calibration.typed import PASS_OR_FAIL, read_label
from judgekit.reports import dollars
from judgekit.types import Figure

TITLES = {
    "accuracy": "Accuracy",
    "within_one": "Within one",
    "kappa": "Kappa",
    "weighted_kappa": "Weighted kappa",
    "alpha": "Alpha",
    "spearman": "Spearman",
    "kendall": "Kendall",
    "pearson": "Pearson",
    "mae": "Mean absolute error",
    "rmse": "RMSE",
    "leniency": "Leniency",
}


def measure_name(measure: str) -> str:
    return "Spearman correlation" if measure == "spearman" else TITLES[measure].lower()


def is_pass_or_fail(coding: Coding) -> bool:
    return coding.binary and read_label(coding.name(1)) in (1, *PASS_OR_FAIL)


def quantity(coding: Coding) -> str:
    """What the mean of the labels is called."""
    if coding.pairwise:
        return "win rate of a"
    if is_pass_or_fail(coding):
        return "pass rate"
    return f"rate of {coding.name(1)}" if coding.binary else "mean"


def mean_format(coding: Coding) -> str:
    return ".1%" if coding.binary or coding.pairwise else ".2f"


def ranged(figure: Figure, spec: str = ".2f") -> str:
    """
    >>> ranged(Figure(0.5, (0.25, 0.75)), ".0%")
    '50% (25% to 75%)'
    """
    if figure.value is None:
        return "undefined"
    ends = f" ({figure.ci[0]:{spec}} to {figure.ci[1]:{spec}})" if figure.ci else ""
    return f"{figure.value:{spec}}{ends}"


def percent(share: float) -> str:
    return f"{round(100 * share, 1):g}%"


def price(cost_per_1000: float | None) -> str:
    if cost_per_1000 is None:
        return "cost unknown"
    return f"{dollars(cost_per_1000)} per 1,000 rows" if cost_per_1000 else "free"


def short(name: str, width: int = 24) -> str:
    """A name that fits beside an axis. Models differ at both ends, so the middle goes."""
    name = " ".join(name.partition("@http")[0].split())
    return name if len(name) <= width else f"{name[: width // 2]}…{name[1 - width // 2 :]}"
