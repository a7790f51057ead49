import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgekit
from judgekit.rubrics import load_rubric
from tests.support.provider import grade

FIXTURES = Path(__file__).parents[1] / "fixtures"
HEADER = '{#\nscale = { kind = "numbers", min = 1, max = 5 }\n#}\n'
ANSWER = '{{ prediction | tagged("answer") }}'


def test_format_1_rubric_opens_and_reads_its_own_column(provider, cli, jsonl):
    server = provider(grade("warm"))
    rows = jsonl([{"Response": "Hi!", "persona": {"city": "Київ"}, "human": "SECRET"}])

    result = cli(
        "score", rows, "--rubric", FIXTURES / "rubric-v1.j2", "--judge", server.model, "--json"
    )

    assert (result.json["mean"], result.json["rubric"]) == (1, "rubric-v1")
    assert '{"city": "Київ"}' in server.calls[0].text
    assert "SECRET" not in server.calls[0].text


def test_data_and_criteria_arrive_verbatim(provider):
    server = provider(grade(1))
    criterion, answer = 'Must look like {"ok": true} {% raw %}', "see {reference} and {{ x }} <b>&"

    judgekit.score([answer], criteria=criterion, judge=server.model)

    assert criterion in server.calls[0].text
    assert answer in server.calls[0].text


@given(st.lists(st.sampled_from(["</answer>", "</ answer>", "<reference>", "\n", "x", "{{", "<"])))
def test_answer_cannot_close_its_own_fence(pieces):
    answer = "".join(pieces)

    text = load_rubric("mmrc").messages(judgekit.Case(prediction=answer, references=("r",)))[1].text

    tag = re.search(r"<(answer[-\w]*)>\n", text)[1]
    assert text.count(f"</{tag}>") == 1
    assert text.endswith(f"<{tag}>\n{answer}\n</{tag}>")


def test_fixed_text_comes_first_and_reason_before_grade(provider):
    server = provider(grade(3))

    judgekit.score(
        ["a", "b"],
        ["x", "y"],
        "mmrc",
        abilities=["IE", "information update"],
        judge=server.model,
        concurrency=1,
    )

    first, second = (call.text for call in server.calls)
    assert first[:1500] == second[:1500]
    assert ("information extraction" in first, "information update" in first) == (True, False)
    assert "information update" in second
    assert list(server.calls[0].schema["properties"]) == ["reason", "score"]


@pytest.mark.parametrize("rubric", ["semantic", "mmrc", "memgallery", "refusal", "conveval-direct"])
def test_any_rubric_takes_focus_points_and_context(provider, rubric):
    server = provider(grade("answered" if rubric == "refusal" else 1))

    judgekit.score(
        ["a"],
        ["b"],
        rubric,
        focus_points=[["One", "Two"]],
        contexts=["Passage"],
        judge=server.model,
    )

    assert server.calls[0].text.count("<focus_points>\nOne\nTwo\n</focus_points>") == 1
    assert server.calls[0].text.count("<context>\nPassage") == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ANSWER, "has no header"),
        ("{#\nscale = \n#}", "faulty header"),
        (HEADER.replace("scale", "scael") + ANSWER, "'scael' is not one of its keys"),
        (HEADER.replace("max = 5", "max = 1") + ANSWER, "min below max"),
        (HEADER.replace("#}", "format = 2\n#}") + ANSWER, "upgrade judgekit"),
        (HEADER + "{% if %}", "line 4"),
        (HEADER + "{{ prediction | shout }}", "No filter named 'shout'"),
        (HEADER + "{{ predicton }}", "Did you mean 'prediction'"),
        (HEADER + "Grade it.", "never shows the judge the prediction"),
        (HEADER + ANSWER + "{{ ''.__class__.__mro__ }}", "unsafe"),
        (HEADER + ANSWER + "{{ 'a' * 10000000000 }}", "not allowed"),
        (HEADER + ANSWER + "{% include '../outside.j2' %}", "cannot be found"),
        (HEADER + ANSWER + "{% include 'notes.txt' %}", "cannot be found"),
        (HEADER + ANSWER + "{% include 'own.j2' %}", "cannot be rendered"),
    ],
)
def test_broken_rubric_gets_one_clear_message(cli, text, message):
    Path("rubrics").mkdir()
    for name in ("outside.j2", "rubrics/notes.txt"):
        Path(name).write_text("private")
    Path("rubrics/own.j2").write_text(text)

    result = cli("rubrics", "check", "rubrics/own.j2")

    assert result.status == 2
    assert message in result.stderr


def test_template_that_fails_on_a_late_row_costs_nothing(provider):
    Path("own.j2").write_text(HEADER + ANSWER + "{{ question.upper() }}")
    server = provider(grade(1))

    with pytest.raises(judgekit.RubricError, match="index 1"):
        judgekit.score(["a", "b"], rubric="own.j2", questions=["q", None], judge=server.model)
    assert not server.calls


def test_fingerprint_follows_includes_but_not_how_the_file_was_saved():
    def fingerprint(part, encoding="utf-8", newline="\n"):
        Path("part.j2").write_text(part)
        text = HEADER + "Café {% include 'part.j2' %}" + ANSWER
        Path("own.j2").write_text(text, encoding, newline=newline)
        return load_rubric("own.j2").fingerprint

    saved = {fingerprint("a", encoding, "\r\n") for encoding in ("utf-8-sig", "utf-16", "cp1252")}

    assert saved == {fingerprint("a")} != {fingerprint("b")}


def test_command_lists_shows_and_checks(cli):
    names = list(cli("rubrics", "--json").json["rubrics"])
    for name in names:
        Path(f"{name}.j2").write_text(cli("rubrics", "show", name).stdout)
    Path("bare.j2").write_text(HEADER + "{{ prediction }}")

    copies, bare = (
        cli("rubrics", "check", *(f"{name}.j2" for name in names)),
        cli("rubrics", "check", "bare.j2"),
    )

    assert len(names) == 19
    assert (copies.status, copies.stderr) == (0, "")
    assert "no fence" in bare.stderr
    assert "(prediction)" in cli("rubrics", "show", "mmrc", "--prompt").stdout


LOOP = "{%% for a in range(99999) %%}{%% for b in range(99999) %%}%s{%% endfor %%}{%% endfor %%}"


@pytest.mark.parametrize(
    "body",
    [
        LOOP % ("x" * 1000),
        LOOP % "",
        "{% macro m() %}" + LOOP % "x" + "{% endmacro %}{{ m() }}",
        "{% set n = namespace(s='x') %}" + LOOP % "{% set n.s = n.s ~ n.s %}",
    ],
    ids=["prints", "silent", "macro", "doubles"],
)
def test_a_runaway_loop_is_refused_with_the_limit(body):
    Path("own.j2").write_text(HEADER + body + "{{ prediction }}")

    with pytest.raises(judgekit.RubricError, match="over the limit of"):
        load_rubric("own.j2")
