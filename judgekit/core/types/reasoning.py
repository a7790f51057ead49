"""Setting aside the reasoning that a model wrote into its text, however its family marks it."""

import re
from collections.abc import Sequence

from judgekit.core.types.sentences import Span


def _token(name: str) -> str:
    return rf"<\|{name}\|>"


def _channel(name: str) -> str:
    """The header of a message in OpenAI's Harmony format."""
    before = rf"(?:{_token('end')}\s*)?(?:{_token('start')}assistant)?"
    constraint = rf"(?:{_token('constrain')}\w+)?"
    return rf"{before}{_token('channel')}{name}[^<]{{0,80}}{constraint}{_token('message')}"


_TAG = r"(?i:(?:seed:)?think|thinking|thought|reasoning|scratchpad)"
# What opens a block, and what ends it. Where the answer has an opening mark, that ends it too.
_FAMILIES = (
    (rf"<{_TAG}>", rf"</{_TAG}>"),  # DeepSeek, Qwen, EXAONE, Seed and most others
    (r"\[THINK\]", r"\[/THINK\]"),  # Magistral
    (r"\u25c1think\u25b7", r"\u25c1/think\u25b7"),  # Kimi
    (_channel("(?:analysis|commentary)"), _channel("final")),  # gpt-oss
    (r"\Aanalysis(?=[A-Z])", r"assistantfinal"),  # gpt-oss, on a server that hides its tokens
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma
    (  # OpenThinker
        _token("begin_of_thought"),
        rf"{_token('end_of_thought')}(?:\s*{_token('begin_of_solution')})?",
    ),
    (  # Command
        _token("START_THINKING"),
        rf"{_token('END_THINKING')}(?:\s*{_token('START_RESPONSE')})?",
    ),
    (r"(?!)", r"\[BEGIN FINAL RESPONSE\]"),  # Apriel
)
_MARK = re.compile(
    r"(?=[<\[\u25c1a])(?:"
    + "|".join(f"(?P<o{n}>{o})|(?P<c{n}>{c})" for n, (o, c) in enumerate(_FAMILIES))
    + ")"
)
_IN_EVERY_MARK = ("<", "[", "\u25c1", "analysis", "assistantfinal")
"""Each mark has one of these, which are far quicker to look for."""
# Granite's marks are plain words, so they count only together.
_IN_WORDS = re.compile(r"\s*Here(?: is|'s) my thought process:.*?Here(?: is|'s) my response:", re.S)
_END_OF_ANSWER = re.compile(
    rf"(?:(?:{_token('(?:end|return|end_of_solution|END_RESPONSE)')}|\[END FINAL RESPONSE\])\s*)"
    r"{1,3}\Z"
)


def without_reasoning(text: str, *, anywhere: bool = False) -> str:
    """What a model said, less what it thought first. A block that never ends leaves nothing.

    In a free answer, marks further on may be its subject. `anywhere` removes those blocks too.

    >>> without_reasoning("<thought>Sand?</thought> Clay.")
    'Clay.'
    >>> without_reasoning("Write <thought>a</thought> in XML.")
    'Write <thought>a</thought> in XML.'
    """
    spans = reasoning_spans(text, anywhere=anywhere)
    return blank_out(text, spans).strip() if spans else text


def reasoning_spans(text: str, *, anywhere: bool, quoted: Sequence[Span] = ()) -> list[Span]:
    """Where the blocks and their marks are. A mark inside a `quoted` span is only text."""
    spans = [worded.span()] if (worded := _IN_WORDS.match(text)) else []
    if not (spans or any(map(text.__contains__, _IN_EVERY_MARK))):
        return []
    opened: re.Match[str] | None = None
    for mark in _MARK.finditer(text, worded.end() if worded else 0):
        name = mark.lastgroup or ""
        if any(start < mark.start() < end for start, end in quoted):
            continue
        if opened:
            if name == f"c{(opened.lastgroup or '')[1:]}":
                spans.append((opened.start(), mark.end()))
                opened = None
        elif name.startswith("o"):
            if not anywhere and text[spans[-1][1] if spans else 0 : mark.start()].strip():
                break
            opened = mark
        # Where the chat template opens the block, the reply has only its end.
        elif anywhere or not (spans or _is_mentioned(mark)):
            spans = [(0, mark.end())]
        else:
            break
    if opened:
        return [*spans, (opened.start(), len(text))]
    ending = spans and _END_OF_ANSWER.search(text, spans[-1][1])
    return [*spans, ending.span()] if ending else spans


def _is_mentioned(mark: re.Match[str]) -> bool:
    before, after = mark.string[: mark.start()], mark.string[mark.end() :]
    return (before.endswith("`") and after.startswith("`")) or not after.strip(" \n.'\"")


def blank_out(text: str, spans: Sequence[Span]) -> str:
    """The text with spaces in place of these spans, so that positions in it stay the same."""
    pieces = []
    position = 0
    for start, end in spans:
        pieces += [text[position:start], " " * (end - start)]
        position = end
    return "".join([*pieces, text[position:]])
