"""What `record.py` and the tests both run. It uses only what every release has."""

import json
from pathlib import Path

from typer.testing import CliRunner

from judgekit.cli import app

PROJECT = Path(__file__).with_name("project")


def top_grades(call):
    """A provider's script: the highest number or the last label, or a fixed answer."""
    if not call.schema:
        return "Oslo"
    fields = call.schema["properties"]
    if "claims" in fields:
        said = "Oslo is in Norway."
        claim = {"sentence": 1, "claim": said, "evidence": said, "verdict": "supported"}
        return json.dumps({"claims": [claim] if f"<answer>\n{said}" in call.text else []})
    if "passage_1" in fields or "passages" in fields:
        return json.dumps({"passage_1": {"reason": "Scripted.", "helps": True}})
    return json.dumps({key: field.get("enum", ["Scripted."])[-1] for key, field in fields.items()})


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.stdout.startswith("{"), result.stderr
    return json.loads(result.stdout)
