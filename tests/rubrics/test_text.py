from pathlib import Path

import pytest

import judgekit
from judgekit.core.errors import RubricError
from judgekit.rubrics import load_rubric
from tests.support.provider import grade

TEXT = """{#
scale = { kind = "numbers", min = 1, max = 5 }
#}
How kind is the reply?
{{ prediction | tagged("reply") }}
"""


def named(name):
    return TEXT.replace("{#", f'{{#\nname = "{name}"')


@pytest.mark.parametrize("text", [TEXT, f"\n    {TEXT}", TEXT + "Be fair. " * 999 + "See a.j2"])
def test_a_rubric_can_be_given_as_text(provider, text):
    server = provider(grade(4))

    scores = judgekit.score(["Hi!"], rubric=text, judge=server.model)

    assert (scores.values, load_rubric(text).name) == ([4], "custom")
    assert "How kind is the reply?\n<reply>\nHi!\n</reply>" in server.calls[0].text


def test_named_texts_are_graded_saved_and_read_again(provider, cli):
    rubrics, server = [named("kindness"), named("semantic")], provider(grade(4))

    judgekit.evaluate([{"prediction": "Hi!"}], rubrics, judge=server.model).save("out.jsonl")

    for name in ("kindness", "semantic"):
        assert cli("diff", "out.jsonl", "out.jsonl", "--metric", name, "--json").json["n"] == 1


def test_the_command_line_takes_text(provider, cli, jsonl):
    rows, server = jsonl([{"prediction": "Hi!"}]), provider(grade(4))
    options = ["--judge", server.model, "--out", "out.jsonl", "--json"]

    result = cli("score", rows, "--rubric", named("kindness") + "Be fair. " * 999, *options)

    assert (result.json["rubric"], result.json["mean"]) == ("kindness", 4)


def test_moving_the_text_to_a_file_keeps_its_fingerprint():
    text = TEXT + '{% include "partials/case.j2" %}'
    Path("{{kind}}.j2").write_text(text)

    from_file = load_rubric("{{kind}}.j2")

    assert from_file.name == "{{kind}}"
    assert load_rubric("\ufeff" + text.replace("\n", "\r\n")).fingerprint == from_file.fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Is it kind?\nSay 1 or 0.", "text has no header. Start it with"),
        ("~Is {{ prediction }} kind?", "text has no header"),
        ("{# scale = 1", "text, line 1"),
        (TEXT + "{{ secret }}", "text uses 'secret'"),
        (TEXT + '{% include "near.j2" %}', "'near.j2', which is not a built-in file"),
        (named(" "), "name cannot be"),
        (TEXT + "x" * 1_000_000, "too big"),
    ],
    ids=range(7),
)
def test_a_faulty_text_is_refused(text, message):
    Path("near.j2").write_text("Be fair.")

    with pytest.raises(RubricError, match=message):
        judgekit.score(["Hi!"], rubric=text, judge=lambda case: 1)
