"""Reports: plain data, rendered as text, Markdown, JSON or one self-contained HTML page."""

from judgekit.reports.blocks import (
    Bars,
    Block,
    Cell,
    Entry,
    Heading,
    Note,
    Plot,
    Table,
    Tile,
    Tiles,
    Transcript,
    Transcripts,
    counted,
    describe_usage,
    dollars,
    listed,
    printable,
)
from judgekit.reports.report import Report

__all__ = [
    "Bars",
    "Block",
    "Cell",
    "Entry",
    "Heading",
    "Note",
    "Plot",
    "Report",
    "Table",
    "Tile",
    "Tiles",
    "Transcript",
    "Transcripts",
    "counted",
    "describe_usage",
    "dollars",
    "listed",
    "printable",
]
