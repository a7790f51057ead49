"""`judgekit init`, `judgekit run` and `judgekit history`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from judgekit.cli.command import command, say
from judgekit.cli.finish import finish, prints_aside
from judgekit.cli.flags import ReportFlags

ProjectFlag = Annotated[
    Path | None, Option(metavar="DIR", help="The project's folder, if it is not around this one.")
]


@command
def init(folder: Annotated[Path, Argument(help="Where to write it.")] = Path()) -> None:
    """Write a project file, and an example that runs with no key.

    Example:
      judgekit init
    """
    from judgekit.project import commands

    for path in commands.init(folder):
        say(f"Wrote {path}")
    say("Next: judgekit run. Then put your own app and questions in judgekit.toml.")


@command
def run(
    names: Annotated[list[str] | None, Argument(help="Run only these evals.")] = None,
    *,
    accept: Annotated[bool, Option("--accept", help="Make the results the baseline.")] = False,
    junit: Annotated[Path | None, Option(metavar="FILE.xml", help="Write JUnit XML.")] = None,
    project: ProjectFlag = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check every eval, and estimate the cost.")
    ] = False,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Use no cached grade, and resume no run.")
    ] = False,
    output: ReportFlags,
) -> int:
    """Answer, grade, compare with the baseline, and gate.

    Example:
      judgekit run --accept

    It runs the evals that judgekit.toml names. The status is 1 if a gate fails.
    """
    from judgekit.project.commands import ProjectJob

    with prints_aside():
        job = ProjectJob(
            names or (), project, accept=accept, junit=junit, dry_run=dry_run, cache=not no_cache
        )
    return finish(job, output, dry_run=dry_run)


@command
def history(
    name: Annotated[str | None, Argument(help="Show only this eval.")] = None,
    *,
    project: ProjectFlag = None,
    output: ReportFlags,
) -> int:
    """List past runs, and draw each metric over time.

    Example:
      judgekit history --report history.html

    Other commands open a past run by its name or commit, as in judgekit diff support@3 support.
    """
    from judgekit.project.commands import history_job

    return finish(history_job(name, project), output)
