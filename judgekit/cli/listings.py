"""`judgekit rubrics` and `judgekit cache`: the commands that show what judgekit holds."""

from contextlib import closing
from typing import Annotated

from typer import Argument, Option

from judgekit.cli.command import command, say
from judgekit.cli.finish import show
from judgekit.cli.flags import JsonFlag

Name = Annotated[str, Argument(metavar="RUBRIC", help="A built-in rubric, or a .j2 file.")]


@command
def list_rubrics(as_json: JsonFlag = False) -> None:
    """List the built-in rubrics.

    Example:
      judgekit rubrics list --json
    """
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
    show(Report("Built-in rubrics", [table], {"rubrics": data}), as_json)


@command
def show_rubric(
    name: Name,
    prompt: Annotated[
        bool, Option("--prompt", help="Print what a judge reads, with placeholders.")
    ] = False,
) -> None:
    """Print a rubric's file. A copy of it is a start for your own.

    Example:
      judgekit rubrics show semantic
    """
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
def check_rubrics(names: Annotated[list[str], Argument(metavar="RUBRIC...")]) -> None:
    """Check rubrics: the header, the template and a trial rendering.

    Example:
      judgekit rubrics check tone.j2
    """
    from judgekit.analysis.triage.modes import check_modes
    from judgekit.rubrics import load_rubric

    for name in names:
        rubric = load_rubric(name)
        check_modes(rubric)
        print(f"{name} is sound: scale {rubric.scale}; needs {', '.join(rubric.requires)}.")
        for field in rubric.unfenced:
            say(
                f"Warning: {name} shows {field} with no fence, so its text could pass for "
                f'instructions. Write {{{{ {field} | tagged("{field}") }}}}.'
            )


@command
def show_cache(as_json: JsonFlag = False) -> None:
    """Show where the cache is, and what it holds. JUDGEKIT_CACHE_DIR moves it.

    Example:
      judgekit cache show --json
    """
    from judgekit.models.cache import Cache
    from judgekit.reports import Block, Note, Report, Table, counted

    with closing(Cache()) as cache:
        counts = cache.counts()
    size = cache.path.stat().st_size if cache.path and cache.path.exists() else 0
    entries = sum(counts.values())
    blocks: list[Block] = [
        Note(
            f"{cache.path}\n{counted(entries, 'reply', 'replies')}, {size / 1e6:.1f} MB", "verbatim"
        ),
        Table(["Model", "Replies"], list(counts.items())),
    ]
    data = {"path": str(cache.path), "bytes": size, "entries": entries, "models": counts}
    show(Report("Cache", blocks, data), as_json)


@command
def clear_cache(
    model: Annotated[
        str | None, Option(metavar="NAME", help="Only this model's replies, as `show` names it.")
    ] = None,
) -> None:
    """Delete cached replies. They will be paid for again if they are needed.

    Example:
      judgekit cache clear --model openai/gpt-5.6-terra
    """
    from judgekit.models.cache import Cache
    from judgekit.reports import counted

    with closing(Cache()) as cache:
        before = sum(cache.counts().values())
        cache.clear(model)
        print(f"Deleted {counted(before - sum(cache.counts().values()), 'reply', 'replies')}.")
