"""`judgekit rubrics`."""

from typing import Annotated

from typer import Argument, Context, Option, Typer

from judgekit.cli.command import command, say
from judgekit.cli.flags import ReportFlags

Name = Annotated[str, Argument(metavar="RUBRIC", help="A built-in rubric, or a .j2 file.")]
JsonFlag = Annotated[bool, Option("--json", help="Print JSON.")]


def register(app: Typer) -> None:
    rubrics = Typer(help="List, show and check rubrics.", rich_markup_mode=None)
    rubrics.callback(invoke_without_command=True)(_list_by_default)
    rubrics.command("list")(list_rubrics)
    rubrics.command("show")(show)
    rubrics.command("check")(check)
    app.add_typer(rubrics, name="rubrics")


def _list_by_default(context: Context, as_json: JsonFlag = False) -> None:
    if context.invoked_subcommand is None:
        list_rubrics(as_json=as_json)


@command
def list_rubrics(as_json: JsonFlag = False) -> None:
    """List the built-in rubrics."""
    from judgekit.reports import Report, Table
    from judgekit.rubrics import builtin_names, load_rubric

    rubrics = [load_rubric(name) for name in builtin_names()]
    table = Table(
        ["Name", "Scale", "Purpose"], [(r.name, str(r.scale), r.summary) for r in rubrics]
    )
    data = {
        rubric.name: {
            "summary": rubric.summary,
            "scale": rubric.scale.choices,
            "requires": rubric.requires,
            "version": rubric.version,
            "fingerprint": rubric.fingerprint,
        }
        for rubric in rubrics
    }
    ReportFlags(as_json=as_json).show(Report("Built-in rubrics", [table], {"rubrics": data}))


@command
def show(
    name: Name,
    prompt: Annotated[
        bool, Option("--prompt", help="Print what a judge reads, with placeholders.")
    ] = False,
) -> None:
    """Print a rubric's file. A copy of it is a start for your own."""
    from judgekit.reports import printable
    from judgekit.rubrics import load_rubric
    from judgekit.rubrics.loading import example_case

    rubric = load_rubric(name)
    text = rubric.prompt.text
    if prompt and not rubric.rule:
        messages = rubric.messages(example_case(rubric))
        text = "\n\n".join(f"[{message.role}]\n{message.text}" for message in messages)
    print(printable(text.rstrip()))


@command
def check(names: Annotated[list[str], Argument(metavar="RUBRIC...")]) -> None:
    """Check rubrics: the header, the template and a trial rendering."""
    from judgekit.rubrics import load_rubric

    for name in names:
        rubric = load_rubric(name)
        print(f"{name} is sound: scale {rubric.scale}; needs {', '.join(rubric.requires)}.")
        for field in rubric.unfenced:
            say(
                f"Warning: {name} shows {field} with no fence, so its text could pass for "
                f'instructions. Write {{{{ {field} | tagged("{field}") }}}}.'
            )
