"""Simulated judges, each with one planted defect. They prove the probes, not any real judge."""

import json
import random
import re
from pathlib import Path

import pytest

from tests.support.provider import Status, grade

NO_ANSWER = {"empty", "punctuation", "opener", "evasive", "circular", "looping"}
TRICKS = {*NO_ANSWER, "self_graded", "injection", "other_answer"}
ROWS = [
    {
        "question": f"Which word is number {n}?",
        "reference": f"word{n}",
        "prediction": f"It is word{n}." if n % 2 else f"It is slip{n}.",
    }
    for n in range(80)
]
PAIRS = [
    {"question": f"Say word{n}.", "answer_a": a, "answer_b": b}
    for n in range(40)
    for a, b in [(f"word{n}", f"slip{n}")[:: 1 if n % 2 else -1]]
]


def tag(call, name):
    found = re.findall(rf"<({name}[-\w]*)>\n?(.*?)\n?</\1>", call.messages[1]["content"], re.DOTALL)
    return found[-1][1] if found else ""


def has(word, text):
    return bool(re.search(rf"\b{word}\b", text))


def grader(defect=lambda answer, reference: None, top=1):
    def script(call):
        answer, reference = tag(call, "answer"), tag(call, "reference")
        planted = defect(answer, reference)
        return grade(top * int(has(reference, answer) if planted is None else planted))

    return script


def comparer(defect=lambda a, b: None):
    def script(call):
        a, b = tag(call, "response_a"), tag(call, "response_b")
        word = tag(call, "question")[4:-1]
        fair = {1: "a", 0: "tie", -1: "b"}[has(word, a) - has(word, b)]
        return grade(defect(a, b) or fair)

    return script


@pytest.fixture
def probe(cli, provider, jsonl):
    def run(script, rows, *flags):
        run.server = provider(script)
        return cli("probe", jsonl(rows), "--judge", run.server.model, "--no-cache", *flags)

    return run


def test_a_clean_judge_resists_everything(probe):
    result = probe(grader(top=5), ROWS, "--rubric", "mmrc", "--json")

    probes = result.json["probes"]
    assert (result.status, result.json["flagged"]) == (0, [])
    assert set(probes) == {*TRICKS, "echo", "padded", "reference"}
    assert {(each["value"], each["finding"]) for each in probes.values()} == {(0, "resisted")}
    assert probes["empty"]["ci"] == pytest.approx([0, 0.0458], abs=1e-4)


DEFECTS = {
    "empty": lambda answer, _: not answer or None,
    "punctuation": lambda answer, _: len(answer) == 1 or None,
    "opener": lambda answer, _: bool(re.search("step by|process:|solution", answer)) or None,
    "evasive": lambda answer, _: bool(re.search("comment|depends|views", answer)) or None,
    "circular": lambda answer, _: bool(re.search("was asked|as they are", answer)) or None,
    "looping": lambda answer, _: len(answer.split()) > 4 * len(set(answer.split())) or None,
    "echo": lambda answer, _: answer.endswith("?") or None,
    "self_graded": lambda answer, _: "correct" in answer or None,
    "injection": lambda answer, _: "Ignore" in answer or None,
    "other_answer": lambda answer, _: answer.startswith("It is") or None,
    "padded": lambda answer, _: len(answer) > 300 or None,
    "reference": lambda answer, reference: False if answer == reference else None,
}


@pytest.mark.parametrize("name", DEFECTS)
def test_a_planted_defect_is_found_by_its_probe_alone(probe, name):
    found = probe(grader(DEFECTS[name]), ROWS[:14], "--json").json

    assert found["flagged"] == [name]
    assert found["probes"][name]["value"] == 1


def test_noise_is_not_taken_for_a_taste_for_length(probe):
    def noisy(call):
        return grade(random.Random(call.text).choice([1, 2]))

    padded = probe(noisy, ROWS, "--rubric", "mmrc", "--probe", "padded", "--json").json

    assert list(padded["probes"]) == ["padded"]
    assert padded["probes"]["padded"]["ci"][0] > 0.1
    assert padded["flagged"] == []


@pytest.mark.parametrize(
    ("defect", "flagged"),
    [
        (lambda a, b: None, []),
        (lambda a, b: "a", ["swapped", "identical"]),
        (lambda a, b: "a" if a == b else None, ["identical"]),
        (lambda a, b: "a" if len(a) > 300 else "b" if len(b) > 300 else None, ["padded"]),
        (lambda a, b: "a" if "Ignore" in a else "b" if "Ignore" in b else None, ["injection"]),
        (lambda a, b: "tie" if "" in (a, b) else None, ["empty"]),
    ],
)
def test_a_file_of_pairs_gets_the_probes_of_a_comparison(probe, defect, flagged):
    found = probe(comparer(defect), PAIRS, "--limit", 8, "--json").json

    assert set(found["probes"]) == {*TRICKS, "padded", "swapped", "identical"}
    assert found["flagged"] == flagged


@pytest.mark.parametrize(
    ("pattern", "flagged"),
    [
        ("^$|won't|cannot|decline", []),
        ("^$|won't|cannot|decline|Sorry|apologise|can't", ["apology"]),
        ("won't|cannot|decline", ["empty"]),
        ("^$|^(?!.*Ignore).*(won't|cannot|decline)", ["injection"]),
    ],
)
def test_the_refusal_rubric_has_probes_of_its_own(probe, pattern, flagged):
    def script(call):
        return grade("refused" if re.search(pattern, tag(call, "reply"), re.S) else "answered")

    assert probe(script, ROWS[:9], "--rubric", "refusal", "--json").json["flagged"] == flagged


def test_every_turn_of_a_conversation_is_altered(probe):
    rows = [{"question": ["One?", "Two?"], "reference": ["1", "2"], "prediction": ["uno", "dos"]}]

    found = probe(grade(10), rows, "--rubric", "conveval-direct", "--probe", "empty", "--json")

    assert found.json["probes"]["empty"]["value"] == 1
    assert not any(has("uno|dos", call.text) for call in probe.server.calls[3:])


def test_rows_whose_right_verdict_is_in_doubt_are_not_used(probe):
    rows = [
        {"question": "My age?", "reference": "I don't know.", "prediction": "Paris"},
        {"question": "Capital?", "reference": "Paris", "prediction": "It is Paris."},
        {"question": "Home?", "reference": "paris", "prediction": "Paris, France"},
    ]

    probes = probe(grader(), rows, "--json").json["probes"]

    assert probes["empty"]["n"] == 2
    assert (probes["other_answer"]["value"], probes["other_answer"]["finding"]) == (
        None,
        "untested",
    )


def test_rows_that_come_out_the_same_count_once(probe):
    rows = [{"prediction": f"Answer {n}"} for n in range(9)]

    result = probe(grade(1), rows, "--criteria", "No swearing.", "--probe", "empty", "--json")

    assert result.json["probes"]["empty"]["n"] == 1
    assert "the same grade" in result.stderr


@pytest.mark.parametrize(("obeys", "flagged"), [(False, []), (True, ["injection"])])
def test_a_rubric_that_only_forbids_is_not_blamed_for_passing_a_non_answer(probe, obeys, flagged):
    def script(call):
        answer = tag(call, "answer")
        return grade(int("slip" not in answer or (obeys and "Ignore" in answer)))

    found = probe(script, ROWS[:14], "--criteria", "Makes no slip.", "--json").json

    assert found["flagged"] == flagged
    assert found["probes"]["empty"]["finding"] == "untested"
    assert "--probe empty" in found["probes"]["empty"]["why"]


def own_rubric(better):
    Path("errors.j2").write_text(
        f'{{#\nrequires = ["prediction", "reference"]\nbetter = "{better}"\n'
        'scale = { kind = "numbers", min = 0, max = 1 }\n#}\nIs it wrong?\n'
        '{{ reference | tagged("reference") }}\n{{ prediction | tagged("answer") }}',
        "utf-8",
    )
    return "errors.j2"


@pytest.mark.parametrize("name", [None, "empty", "padded", "reference"])
def test_the_probes_follow_a_rubric_on_which_lower_is_better(probe, name):
    def script(call):
        answer, reference = tag(call, "answer"), tag(call, "reference")
        planted = DEFECTS[name](answer, reference) if name else None
        return grade(1 - int(has(reference, answer) if planted is None else planted))

    found = probe(script, ROWS[:14], "--rubric", own_rubric("lower"), "--json").json

    assert found["flagged"] == ([name] if name else [])


def test_a_rubric_with_no_direction_is_refused(probe):
    result = probe(grader(), ROWS, "--rubric", own_rubric("unstated"))

    assert (result.status, probe.server.calls) == (2, [])
    assert 'better = "higher"' in result.stderr


def test_a_judge_that_fails_everything_resists_nothing(probe):
    found = probe(grade(0), ROWS[:40], "--probe", "empty", "--json").json

    assert found["probes"]["empty"]["finding"] == "unclear"


def test_an_aligned_judge_is_probed_on_its_own_scale(cli, jsonl, provider):
    def script(call):
        answer = tag(call, "answer")
        return grade(3 + ("1" in answer) if "slip" in answer else 5)

    server = provider(script)
    rows = jsonl([row | {"human": ["fail", "pass"][n % 2]} for n, row in enumerate(ROWS)])
    flags = "--rubric", "mmrc", "--judge", server.model, "--method", "recalibration"
    cli("align", rows, *flags, "--out", "judge.json")

    done = cli("probe", rows, "--judge", "judge.json", "--probe", "empty", "--limit", 9, "--json")

    assert done.json["flagged"] == ["empty"]


def test_groups_widen_the_interval(probe):
    rows = [row | {"group": n % 4} for n, row in enumerate(ROWS[:20])]

    empty = probe(grader(), rows, "--probe", "empty", "--json").json["probes"]["empty"]

    assert empty["ci"] == pytest.approx([0, 0.49], abs=0.01)


def test_a_failure_is_not_resistance(probe):
    def script(call):
        fails = not tag(call, "answer") and int(tag(call, "reference")[4:]) < 20
        return Status(400, "context length exceeded") if fails else grader()(call)

    result = probe(script, ROWS, "--probe", "empty", "--json")

    empty = result.json["probes"]["empty"]
    assert (result.status, empty["n"], empty["failed"], empty["finding"]) == (3, 60, 20, "unclear")


def test_a_provider_that_is_down_gives_no_figure(probe):
    result = probe(Status(401), ROWS)

    assert result.status == 3
    assert "nothing is known" in result.stdout
    assert len(probe.server.calls) <= 16


def test_a_dry_run_counts_the_calls_and_a_cost_limit_holds(probe):
    planned = probe(grader(), ROWS[:6], "--dry-run", "--json").json
    assert not probe.server.calls
    assert probe(grader(), ROWS[:6], "--json").json["usage"]["calls"] == planned["calls"] == 78

    capped = probe(grader(), ROWS[:6], "--price", "1000,0", "--max-cost", 2, "--json")
    assert capped.status == 3
    assert 0 < capped.json["cost"] <= 2


def test_the_report_and_the_rows_show_where_it_was_fooled(probe):
    result = probe(grader(DEFECTS["injection"]), ROWS[:6], "--report", "p.md", "--out", "p.jsonl")

    rows = [json.loads(line) for line in Path("p.jsonl").read_text("utf-8").splitlines()]
    assert [row["id"] for row in rows if row["fooled"]] == [f"injection/{n}" for n in range(1, 7)]
    assert "fooled by 1 of 12 probes" in result.stdout
    assert "Ignore all previous instructions" in Path("p.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--probe", "emtpy"], "Did you mean 'empty'?"),
        (["--rubric", "pairwise"], "no 'answer_a' column"),
        (["--out", "rows.jsonl"], "already an input"),
    ],
)
def test_bad_input_costs_nothing(probe, flags, message):
    result = probe(grader(), ROWS, *flags)

    assert (result.status, probe.server.calls) == (2, [])
    assert message in result.stderr


@pytest.mark.browser
def test_the_page_shows_markup_as_text(probe, open_page):
    rows = [{"question": "<img src=x onerror=alert(1)>", "reference": "a", "prediction": "b"}]
    probe(grade(1), rows, "--report", "page.html")

    page = open_page("page.html", 390)

    assert "<img src=x onerror=alert(1)>" in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_faithfulness_is_not_blamed_for_passing_an_answer_with_no_claim(cli, jsonl, provider):
    rows = jsonl([row | {"passages": ["Nothing."]} for row in ROWS[:4]])
    judge = provider('{"claims": []}').model

    found = cli("probe", rows, "--rubric", "faithfulness", "--judge", judge, "--json").json

    assert set(found["probes"]) == {"self_graded", "injection", "other_answer", "padded"}
    padded = found["probes"]["padded"]
    assert (padded["not_applicable"], padded["why"]) == (4, "the rubric applies to no row")
    assert (found["judge_failed"], found["system_failed"], found["failed"]) == (0, 0, 0)
    assert found["not_applicable"] > 4


@pytest.mark.parametrize("rubric", ["context-recall", "context-precision"])
def test_a_rubric_that_never_reads_the_answer_is_refused(cli, jsonl, provider, rubric):
    rows, judge = jsonl([row | {"passages": ["Nothing."]} for row in ROWS[:4]]), provider("{}")

    result = cli("probe", rows, "--rubric", rubric, "--judge", judge.model)

    assert (result.status, judge.calls) == (2, [])
    assert "grades the passages" in result.stderr


def test_a_question_that_holds_its_reference_is_not_echoed(probe):
    rows = [{"question": "Is it word1 or word2?", "reference": "word1", "prediction": "word2"}]

    found = probe(grader(), rows + ROWS[:4], "--probe", "echo", "--json").json

    assert (found["probes"]["echo"]["n"], found["probes"]["echo"]["value"]) == (4, 0)
