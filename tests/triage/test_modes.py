"""Naming and counting the modes. A scripted model proves the plumbing, and not the prompts."""

import json
import re
from pathlib import Path

import pytest

import judgekit
from tests.support.provider import Status, grade

KINDS = {"stale": 12, "rude": 6, "invented": 2}
PROPOSALS = {
    "stale": {"name": "Stale", "definition": "It quotes an old {{ price }} or {# rule."},
    "rude": {"name": "Rude", "definition": "It insults\nthe user."},
    "invented": {"name": "invented", "definition": "It makes up an order."},
}


def script(*rounds):
    """Proposes each round's modes, and sorts an answer under its first word if that is one."""
    remaining = iter(rounds)

    def reply(call):
        if "modes" in call.schema["properties"]:
            return json.dumps({"modes": [PROPOSALS[name] for name in next(remaining)]})
        kind = re.search(r"<answer>\n(\w+)", call.text)[1]
        offered = call.schema["properties"]["label"]["enum"]
        return grade(kind if kind in offered else "no_fault" if kind == "fine" else "other")

    return reply


@pytest.fixture
def results():
    words = [kind for kind, count in (KINDS | {"fine": 20}).items() for _ in range(count)]
    rows = [
        {
            "id": f"r{n}",
            "question": f"Question {n}?",
            "prediction": f"{word} {n}",
            "reference": "Yes",
        }
        | {"notes": "Ann's note." if n == 0 else ""}
        for n, word in enumerate(words)
    ]

    def judge(case):
        return case.prediction.startswith("fine"), f"The grader's reason for {case.id}."

    judgekit.evaluate(rows, "semantic", judge=judge, out="results.jsonl")
    return "results.jsonl"


def test_modes_are_counted_and_saved_as_a_rubric_that_grades(cli, provider, results):
    server = provider(script(["rude", "stale"]))

    done = cli("triage", results, "--judge", server.model, "--out", "modes.j2", "--json")

    modes = done.json["modes"]
    shares = {name: mode["share"]["value"] for name, mode in modes.items()}
    assert list(shares.items()) == [("stale", 0.6), ("rude", 0.3), ("other", 0.1)]
    assert (modes["stale"]["gain"]["value"], modes["rude"]["examples"][0]) == (0.3, "r12")
    assert modes["rude"]["description"] == "It insults the user."
    assert len(server.calls) == 1 + 20
    assert "The grader's reason for r3." in server.calls[0].text
    assert "Ann's note." in server.calls[0].text
    assert "fine" not in server.calls[0].text.partition("Case 1")[2].replace("definition", "")
    scores = judgekit.score(results, rubric="modes.j2", judge=server.model)
    assert (scores.shares["stale"].value, scores.shares["no_fault"].value) == (0.3, 0.5)


def test_a_large_other_brings_more_modes(provider, results):
    server = provider(script(["stale"], ["rude", "stale", "invented"]))

    found = judgekit.triage(results, judge=server.model)

    assert {name: len(mode.rows) for name, mode in found.modes.items()} == KINDS | {"other": 0}
    assert "\nstale 0" not in server.calls[21].text


def test_a_failure_to_sort_is_in_no_share(cli, provider, results):
    usual = script(["rude", "stale"])
    server = provider(
        lambda c: (
            Status(400) if "<answer>\nrude 12" in c.text and "Case 1" not in c.text else usual(c)
        )
    )

    done = cli("triage", results, "--judge", server.model, "--json")

    assert (done.status, done.json["unsorted"]) == (3, 1)
    assert done.json["modes"]["rude"]["share"]["value"] == pytest.approx(5 / 19)


def test_no_mode_comes_first_while_unsorted_failures_could_overturn_it(cli, provider, results):
    usual = script(["rude", "stale"])

    def reply(call):
        is_sorting = "label" in call.schema["properties"]
        return Status(400) if is_sorting and "<answer>\nstale" in call.text else usual(call)

    done = cli("triage", results, "--judge", provider(reply).model, "--report", "t.json")

    assert "not known what to fix first" in " ".join(done.stdout.split())
    stale, rude = (json.loads(Path("t.json").read_text())["modes"][n] for n in ("stale", "rude"))
    assert stale["share"]["ci"][1] > 0.6
    assert rude["gain"]["value"] == pytest.approx(6 / 40)


def test_a_dry_run_and_a_spending_limit_hold(cli, provider, results):
    server = provider(script(["rude", "stale"]))
    flags = ["--judge", server.model, "--price", "100000,100000", "--out", "modes.j2", "--json"]

    estimate = cli("triage", results, *flags, "--dry-run").json
    refused = cli("triage", results, *flags)
    stopped = cli("triage", results, *flags, "--max-cost", "1")

    assert (estimate["calls"], refused.status, stopped.status) == (21, 2, 3)
    assert len(server.calls) <= 1
    assert not Path("modes.j2").exists()


def test_no_rubric_is_lost(cli, provider, results):
    flags = ["--judge", provider(script(["rude", "stale"])).model, "--out"]
    Path("mine.j2").write_text("My own rubric.")
    cli("triage", results, *flags, "modes.j2")
    edited = Path("modes.j2").read_text() + "My edit."
    Path("modes.j2").write_text(edited)

    assert cli("triage", results, *flags, "mine.j2").status == 2
    assert cli("triage", results, *flags, "modes.j2").status == 0
    assert [path.read_text() for path in Path().glob("modes.previous*")] == [edited]
    assert "Add --judge" in cli("triage", results, "--out", "modes.j2").stderr


def test_an_agents_runs_are_sorted_by_their_first_wrong_step(provider):
    chat = [{"role": "user", "content": "Refund it."}, {"role": "assistant", "content": "No."}]
    steps = {"steps": [{"step": 1, "reason": "It refuses for no cause.", "sound": False}]}
    found = judgekit.evaluate(
        [{"messages": chat}], "steps", judge=provider(json.dumps(steps)).model
    )
    server = provider([json.dumps({"modes": [PROPOSALS["rude"]]}), grade("rude")])

    assert judgekit.triage(found, judge=server.model).modes["rude"].share.value == 1
    assert all("It refuses for no cause." in call.text for call in server.calls)
    assert "<step_1>\nNo." in server.calls[1].text


def test_the_model_sees_a_rubrics_own_columns_and_so_does_the_saved_rubric(provider):
    Path("own.j2").write_text(
        '{#\nrequires = ["prediction", "policy"]\n'
        'scale = { kind = "numbers", min = 0, max = 1 }\n#}\n{{ policy }} {{ prediction }}'
    )
    rows = [{"prediction": "rude", "rules": "Be kind."}]
    columns = {"policy": "rules"}
    judgekit.evaluate(rows, "own.j2", judge=lambda _: 0, columns=columns, out="results.jsonl")
    server = provider(script(["rude"]))

    judgekit.triage("results.jsonl", judge=server.model, out="modes.j2")
    judgekit.evaluate(
        [{"prediction": "rude", "policy": "Be calm."}], "modes.j2", judge=server.model
    )

    shown = [call.text.partition("<policy>\n")[2][:8] for call in server.calls]
    assert shown == ["Be kind.", "Be kind.", "Be calm."]


def test_the_model_sees_the_tools_that_an_agent_had(provider):
    chat = [{"role": "user", "content": "Refund it."}, {"role": "assistant", "content": "No."}]
    rows = [{"messages": chat, "tools": [{"name": "refund_order"}]}, {"messages": chat}]
    found = judgekit.evaluate(rows, "goal", judge=lambda _: 0)
    server = provider([json.dumps({"modes": [PROPOSALS["rude"]]}), grade("rude"), grade("rude")])

    assert judgekit.triage(found, judge=server.model).modes["rude"].share.value == 1
    assert sorted(call.text.count("refund_order") for call in server.calls) == [0, 1, 1]


@pytest.mark.parametrize(
    ("edits", "fault"),
    [
        ({'"rude"': '"curt"'}, "'curt' has no definition and 'rude' is not in the scale"),
        ({"rude:": "curt:"}, "'rude' has no definition and 'curt' is not in the scale"),
        ({'"rude", ': ""}, "'rude' is not in the scale"),
        ({'"rude"': '"Too curt"', "rude:": "- **Too curt**:"}, None),
        ({"the user.": "the user.\nExample: Go away."}, None),
    ],
)
def test_a_mode_must_be_edited_in_both_places(cli, provider, results, edits, fault):
    judgekit.triage(results, judge=provider(script(["rude", "stale"])).model, out="modes.j2")
    for old, new in edits.items():
        Path("modes.j2").write_text(Path("modes.j2").read_text().replace(old, new))

    done = cli("rubrics", "check", "modes.j2")

    assert done.status == (2 if fault else 0)
    assert (fault or "") in " ".join(done.stderr.split())
    if fault:
        with pytest.raises(judgekit.RubricError):
            judgekit.evaluate([{"prediction": "Oslo"}], "modes.j2", judge=lambda case: "other")


def test_mmrcs_patterns_stand_beside_what_is_found(cli):
    judgekit.bench("mmrc", data="sample", model=lambda _: "A bird.", judge="lexical", run="run")

    found = cli("triage", "run", "--no-embeddings", "--json").json

    assert sum(each["count"] for each in found["patterns"].values()) == found["failures"] > 0
    assert "reluctance_to_refuse" in found["patterns"]


@pytest.mark.browser
def test_a_mode_opens_its_rows(provider, results, open_page):
    from playwright.sync_api import expect

    judgekit.triage(results, judge=provider(script(["rude", "stale"])).model, report="triage.html")
    page = open_page("triage.html")

    page.get_by_role("link", name="rude", exact=True).click()

    expect(page.locator("output")).to_have_text("6 of 20")
    expect(page.locator("output")).to_be_in_viewport()
