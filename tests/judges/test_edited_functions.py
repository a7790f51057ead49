"""Which edits to the user's function make it another judge."""

import sys
from pathlib import Path

import pytest

import judgekit

PLAIN = "def judge(case):\n    return len(case.prediction) > 1\n"
LOOKS_UP = "def judge(case):\n    return len(case.prediction) > {}\n"
COUNTS = "CALLS = []\ndef judge(case):\n    CALLS.append(case.prediction)\n    return 1\n"
OBJECT = """class Long:
    def __init__(self, least):
        self.least = least
    def __call__(self, case):
        return len(case.prediction) > self.least
judge = Long(1)
"""


@pytest.fixture
def fingerprint(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(Path.cwd())

    def of(code, rules=""):
        """Both runs of one judge in one process must agree."""
        Path("own_judge.py").write_text(code)
        Path("own_rules.py").write_text(rules)
        found = {judgekit.score(["Oslo"], judge="own_judge:judge")[0].judge for _ in range(2)}
        for name in ("own_judge", "own_rules"):
            sys.modules.pop(name, None)
        assert len(found) == 1
        return found.pop()

    return of


@pytest.mark.parametrize(
    ("code", "rules"),
    [
        (PLAIN, ""),
        ("least = 1\n" + LOOKS_UP.format("least"), ""),
        ('CONFIG = {"least": 1}\n' + LOOKS_UP.format('CONFIG["least"]'), ""),
        ('from decimal import Decimal\nN = Decimal("1")\n' + LOOKS_UP.format("N"), ""),
        ("import own_rules\n" + LOOKS_UP.format("own_rules.LEAST"), "LEAST = 1\n"),
        ("from own_rules import least\n" + LOOKS_UP.format("least()"), "def least(): return 1\n"),
        ("def judge(case, *, least=1):\n    return len(case.prediction) > least\n", ""),
        (OBJECT, ""),
    ],
)
def test_another_setting_makes_another_judge(fingerprint, code, rules):
    edited = [text.replace("1", "20") for text in (code, rules)]

    assert fingerprint(code, rules) != fingerprint(*edited)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (PLAIN, PLAIN.replace("    return", '    """Long enough."""\n    # A remark.\n    return')),
        (PLAIN, PLAIN.replace("(case)", "(case: object) -> bool")),
        (PLAIN, f"prediction = 'a loop left this'\ndef other(): pass\n{PLAIN}"),
        (COUNTS, COUNTS),
        tuple(f"API_KEY = '{key}'\n" + LOOKS_UP.format("len(API_KEY)") for key in "ab"),
    ],
)
def test_what_cannot_change_a_grade_does_not(fingerprint, old, new):
    assert fingerprint(old) == fingerprint(new)
