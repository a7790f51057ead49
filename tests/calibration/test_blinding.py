"""A judge never sees the labels that it is checked against."""

from pathlib import Path

import pytest

import judgekit
from tests.support.provider import grade

SPY = f"{__name__}:spy"
seen = set()


def spy(case):
    seen.update(case.extra)
    return 1


@pytest.fixture(autouse=True)
def forget():
    seen.clear()


def rows(labels):
    case = {"prediction": "Oslo", "reference": "Oslo", "topic": "maps"}
    return [{"id": n, "question": f"City {n}?"} | case | labels(n % 2) for n in range(30)]


@pytest.mark.parametrize(
    ("labels", "flags"),
    [
        (lambda y: {"Ann": y, "ann_reason": "Wrong.", "notes": "Bad."}, ["--human", "ann"]),
        (lambda y: {"qa_1": y, "qa_2": y}, ["--human", "qa_*"]),
        (lambda y: {"meta": {"ann": y}}, ["--human", "ann"]),
        (lambda y: {"meta": {"audit": {"ok": y}}}, ["--human", "meta.audit.ok"]),
        (lambda y: {"ok": y, "who": "ann"}, ["--human", "ok", "--column", "rater=who"]),
        (lambda y: {"ann": y, "bo": y}, ["--human", "ann", "--judge-column", "bo"]),
        (lambda y: {"ann": y, "p": 0.5}, ["--human", "ann", "--column", "probability=p"]),
    ],
)
def test_a_function_gets_the_other_columns_and_no_label(cli, jsonl, labels, flags):
    done = cli("calibrate", jsonl(rows(labels)), "--judge", SPY, *flags)

    assert (done.status, seen) == (0, {"topic"})


def test_labels_that_the_rubric_would_show_are_refused(cli, jsonl, provider):
    Path("own.j2").write_text(
        '{#\nrequires = ["prediction", "audit"]\nscale = { kind = "numbers", min = 0, max = 1 }\n'
        "#}\n{{ prediction }} {{ audit }}",
        "utf-8",
    )
    server, path = provider(grade(1)), jsonl(rows(lambda y: {"audit": y}))

    for command in ("calibrate", "align"):
        done = cli(command, path, "--human", "audit", "--rubric", "own.j2", "--judge", server.model)
        assert (done.status, server.calls) == (2, [])
        assert "holds the raters' labels" in done.stderr


def test_align_never_runs_a_function(cli, jsonl):
    done = cli("align", jsonl(rows(lambda y: {"ann": y})), "--human", "ann", "--judge", SPY)

    assert (done.status, seen) == (2, set())


def test_a_functions_columns_do_not_reach_a_prompt_as_examples(provider):
    server, data = provider(grade(1)), rows(lambda y: {"audit": f"secret {y}"})
    judges = {
        "own": judgekit.evaluate(data, judge=spy)["semantic"],
        "model": judgekit.evaluate(data, judge=server.model)["semantic"],
    }

    judgekit.align(judges, [0, 1] * 15, judge=server.model, method=["examples"])

    assert len(server.calls) > 30
    assert not any("secret" in str(call.messages) for call in server.calls)
