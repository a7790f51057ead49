"""What a dry run shows."""

from collections.abc import Sequence

from judgekit.models import Runtime
from judgekit.reports import Block, Heading, Note, Report, Tile, Tiles, dollars
from judgekit.types import Usage


def dry_run_report(
    title: str, n: int, usage: Usage, runtime: Runtime, notes: Sequence[str] = ()
) -> Report:
    """`usage` is the sum over a run whose runtime had `dry_run` set."""
    prompt = [
        {"role": message.role, "content": message.text, "images": len(message.images)}
        for message in runtime.first_prompt
    ]
    blocks: list[Block] = []
    for message in runtime.first_prompt:
        pictures = "".join(f"\n[image: {image.name}]" for image in message.images)
        blocks += [Heading(message.role), Note(message.text + pictures, "verbatim")]
    if not prompt:
        blocks.append(Note("No language model is called, so there is no prompt to show."))
    tokens = f"about {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
    priced = "before retries" if usage.cost is not None else "give it with --price IN,OUT"
    blocks += [
        Heading("Estimate"),
        *(Note(note, "warning") for note in notes),
        Tiles(
            [
                Tile("Rows", f"{n:,}", "all checked"),
                Tile("Calls", f"{usage.calls:,}", f"{tokens}; {usage.cached:,} more are cached"),
                Tile("Cost", dollars(usage.cost), priced),
            ]
        ),
    ]
    data = {"dry_run": True, "n": n, **usage.to_dict(), "notes": list(notes), "prompt": prompt}
    return Report(f"Dry run of {title}: nothing was sent", blocks, data)
