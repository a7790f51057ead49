"""The plugin's options, from the command line or the ini file."""

from pathlib import Path
from typing import Any

import pytest

FOLDER = "__verdicts__"


def option(config: pytest.Config, name: str) -> Any:
    """The value of `--judge-NAME`, or else of its twin in the ini file."""
    given = config.getoption(f"judge_{name}")
    return config.getini(f"judge_{name}") if given is None else given


def report_path(config: pytest.Config) -> Path | None:
    """A flag's path starts where pytest was run, and an ini file's where that file is."""
    if not (name := option(config, "report")):
        return None
    from_ini = config.inipath and config.getoption("judge_report") is None
    folder = config.inipath.parent if config.inipath and from_ini else config.invocation_params.dir
    return folder / Path(name).expanduser()
