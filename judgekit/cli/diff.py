"""`judgekit diff`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from judgekit.cli.command import GATE_FAILED, INCOMPLETE, command, say
from judgekit.cli.flags import FileFlags, ReportFlags
from judgekit.errors import UsageError


@dataclass(frozen=True)
class GateFlags:
    margin: Annotated[
        float, Option(metavar="LOSS", help="The loss to tolerate, in the units of the grades.")
    ] = 0
    fail_on: Annotated[
        str | None,
        Option(
            metavar="worse|inconclusive",
            help="Exit with 1 if the verdict is worse; or if it is worse or inconclusive.",
        ),
    ] = None
    max_unscored: Annotated[
        float, Option(metavar="SHARE", help="The share of rows that may be unscored or missing.")
    ] = 0.05
    lower_is_better: Annotated[
        bool, Option("--lower-is-better", help="A fall is a gain, as for a rate of refusals.")
    ] = False

    def check(self) -> None:
        if self.fail_on not in (None, "worse", "inconclusive"):
            raise UsageError(f"--fail-on takes worse or inconclusive, not {self.fail_on!r}.")
        if not self.margin >= 0:
            raise UsageError(f"--margin is the size of a loss: 0 or more, not {self.margin:g}.")
        if not 0 <= self.max_unscored <= 1:
            raise UsageError(f"--max-unscored is a share from 0 to 1, not {self.max_unscored:g}.")


def register(app: Typer) -> None:
    app.command("diff")(diff)


@command
def diff(
    old: Annotated[Path, Argument(help="The baseline: from --out, or with id and value columns.")],
    new: Annotated[Path, Argument(help="The same rows, answered by the new system.")],
    *,
    gate: GateFlags,
    output: ReportFlags,
    source: FileFlags,
) -> int:
    """Tell whether the new results beat the old.

    Rows are paired by id. The verdict is better, worse, not worse or inconclusive.
    """
    from judgekit.calibration.diff.files import read_side
    from judgekit.calibration.diff.joining import Diff
    from judgekit.calibration.diff.report import diff_report
    from judgekit.datasets import check_outputs

    gate.check()
    before, after = (read_side(path, source.chosen, source.sheet) for path in (old, new))
    check_outputs([output.report], [old, new])
    if source.limit:
        first = list(before.rows)[: source.limit]
        before, after = (
            replace(side, rows={key: side.rows[key] for key in first if key in side.rows})
            for side in (before, after)
        )
    found = Diff.of(
        before,
        after,
        margin=gate.margin,
        lower_is_better=gate.lower_is_better,
        max_unscored=gate.max_unscored,
    )
    objections = found.objections(gate.fail_on) if gate.fail_on else None
    page = diff_report(found, objections, page=True) if output.report else None
    output.deliver(diff_report(found, objections), page)
    for warning in found.warnings:
        say(f"Warning: {warning}")
    if objections is None:
        return INCOMPLETE if found.difference.too_many_failed else 0
    say(f"The gate failed: {'; '.join(objections)}." if objections else "The gate passed.")
    return GATE_FAILED if objections else 0
