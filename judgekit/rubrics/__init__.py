"""Rubrics: one Jinja file each, holding a TOML header and the prompt."""

from judgekit.rubrics.loading import (
    Criteria,
    RubricChoice,
    builtin_names,
    load_rubric,
    load_rubrics,
)
from judgekit.rubrics.rubric import ABILITIES, Direction, Rubric, ability_code
from judgekit.rubrics.scale import Level, Scale
from judgekit.rubrics.templates import Prompt, role_prompt

__all__ = [
    "ABILITIES",
    "Criteria",
    "Direction",
    "Level",
    "Prompt",
    "Rubric",
    "RubricChoice",
    "Scale",
    "ability_code",
    "builtin_names",
    "load_rubric",
    "load_rubrics",
    "role_prompt",
]
