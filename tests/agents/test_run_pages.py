"""A run in Chromium: as a timeline, and labelled step by step."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

import judgekit

pytestmark = pytest.mark.browser
STEPS, FIRST_WRONG = 12, 9


def run_of(task):
    messages = [{"role": "system", "content": "Follow the rules. " * 50}]
    messages.append({"role": "user", "content": f"Do task {task}."})
    for number in range(1, STEPS):
        call = {
            "id": str(number),
            "function": {"name": "search", "arguments": f'{{"n": {number}}}'},
        }
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": str(number), "content": "A line.\n" * 6})
    return {"messages": [*messages, {"role": "assistant", "content": "Done."}]}


@pytest.fixture
def results(provider):
    steps = [
        {"step": n, "reason": f"About <b>step</b> {n}.", "sound": n not in (FIRST_WRONG, STEPS)}
        for n in range(1, STEPS + 1)
    ]
    judge = provider(json.dumps({"steps": steps})).model
    rows = [run_of("A"), run_of("B")]
    found = judgekit.evaluate(rows, "steps", judge=judge, out="runs.jsonl", report="runs.html")
    assert found.scored == 2
    return "runs.jsonl"


@pytest.fixture
def served(results):
    started = []

    def start(**options):
        started.append(judgekit.review(results, open=False, **options))
        return started[-1].url

    yield start
    for each in started:
        each.close()


@pytest.mark.parametrize("is_served", [False, True])
def test_a_run_opens_at_its_first_wrong_step(served, open_page, is_served):
    page = open_page(served() if is_served else "runs.html")

    page.get_by_text("Do task A.").click()

    first = page.locator("dialog .wrong").first
    expect(first).to_be_in_viewport()
    expect(first).to_contain_text(f"Wrong: About <b>step</b> {FIRST_WRONG}.")
    expect(page.locator("dialog [data-step]")).to_have_count(STEPS)
    expect(page.locator("dialog [data-step='step 1']")).not_to_be_in_viewport()


def test_each_step_is_labelled_blind_and_a_reload_loses_none(served, open_page):
    page = open_page(served(rater="ann"))
    labels = [1, 1, 0, *[1] * (STEPS - 3)]

    for place, label in enumerate(labels, 1):
        expect(page.locator(".part")).to_contain_text(f"Part {place} of {STEPS}")
        expect(page.locator("[aria-current=step]")).to_have_attribute("data-step", f"step {place}")
        if place == 4:
            page.keyboard.press("0")
            page.keyboard.press("u")
            page.reload()
            expect(page.locator(".part")).to_contain_text("Part 4 of")
            expect(page.locator(".wrong")).to_have_count(0)
        page.keyboard.press(str(label))

    expect(page.get_by_role("status")).to_contain_text("1 of 2")
    expect(page.locator(".part")).to_contain_text("Part 1 of")
    stored = json.loads(Path("runs.labels.jsonl").read_text().splitlines()[-1])
    assert [part["label"] for part in stored["label"]] == labels
    assert stored["blind"]
