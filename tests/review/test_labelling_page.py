"""Labelling in Chromium, as people do it: in haste, with slips, and over several sittings."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.review.test_lasting_labels import grade, stored, truth

pytestmark = pytest.mark.browser


def status(page):
    return expect(page.get_by_role("status"))


def go(page, tab):
    page.get_by_role("link", name=tab, exact=True).click()


@pytest.fixture
def page(review, open_page):
    opened = open_page(review(grade("first.jsonl"), "--rater", "ann").url)
    status(opened).to_contain_text("0 of 100")
    return opened


def test_a_rater_starts_blind_with_the_rubrics_own_words(page):
    expect(page.locator(".asking")).to_contain_text("Is the reply polite?")
    expect(page.locator(".choices")).to_contain_text("the reply is courteous")

    page.keyboard.press("1")

    status(page).to_contain_text("1 of 100")
    assert [(each["rater"], each["blind"]) for each in stored()] == [("ann", True)]


def test_a_row_that_was_browsed_is_not_blind_under_a_name_given_later(review, open_page):
    page = open_page(review(grade("first.jsonl", range(20))).url)
    expect(page.locator("output")).to_have_text("20 of 20")
    go(page, "Label")
    page.get_by_label("Rater").fill("ann")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("rater=ann"))

    expect(page.locator(".asking .warning")).to_contain_text("not blind")
    page.locator(".choices button").first.click()

    status(page).to_contain_text("1 of 20")
    assert [(each["rater"], each["blind"]) for each in stored()] == [("ann", False)]


def test_a_browser_that_was_shown_verdicts_is_not_blind_after_a_restart(review, open_page):
    first = review(grade("first.jsonl", range(20)))
    page = open_page(first.url)
    expect(page.locator("output")).to_have_text("20 of 20")
    first.kill()

    url = review("first.jsonl", "--rater", "eve").url
    page.goto("about:blank")
    page.goto(url)

    expect(page.locator(".asking .warning")).to_contain_text("not blind")


def test_a_double_click_or_a_held_key_labels_one_row(page):
    box = page.locator(".choices button").first.bounding_box()
    page.mouse.move(box["x"] + 9, box["y"] + 9)
    for clicks in (1, 2):
        page.mouse.down(click_count=clicks)
        page.mouse.up(click_count=clicks)
        status(page).to_contain_text("1 of 100")
    for _ in range(3):
        page.keyboard.down("1")
        status(page).to_contain_text("2 of 100")
    page.keyboard.up("1")
    page.wait_for_timeout(300)

    assert len(stored()) == 2


def test_a_slip_is_corrected_after_leaving_the_tab_and_both_are_kept(page, cli):
    page.keyboard.press("0")
    status(page).to_contain_text("1 of 100")
    go(page, "Agreement")
    go(page, "Label")
    status(page).to_contain_text("1 of 100")
    page.keyboard.press("u")
    status(page).to_contain_text("0 of 100")
    page.keyboard.press("1")
    status(page).to_contain_text("1 of 100")
    assert cli("calibrate", "first.jsonl", "--json").json["humans"]["mean"]["value"] == 1

    go(page, "Browse")
    page.evaluate("row => location.hash = `view=browse&row=${row}`", stored()[0]["row"])
    page.locator("dialog .choices button", has_text="rude").click()
    page.get_by_role("button", name="was a slip").click()
    expect(page.get_by_role("button", name="was a slip")).to_have_count(0)

    result = cli("calibrate", "first.jsonl", "--json")
    assert result.json["humans"]["mean"]["value"] == 0
    assert "corrected 1 label after seeing the verdict" in result.stderr
    assert [each["label"] for each in stored()] == ["rude", None, "polite", "rude", "rude"]


def test_a_refused_name_leaves_the_page_usable_and_a_good_one_is_remembered(review, open_page):
    url = f"{review(grade('first.jsonl')).url}#view=label"
    page = open_page(url)
    for name in ("judgekit", "bo"):
        page.get_by_label("Rater").fill(name)
        page.keyboard.press("Enter")
        if name == "judgekit":
            expect(page.get_by_role("alert")).to_contain_text("cannot be called")
            expect(page.get_by_label("Rater")).to_have_value("human")
    page.wait_for_url(re.compile("rater=bo"))

    page.goto("about:blank")
    page.goto(url)

    expect(page.get_by_label("Rater")).to_have_value("bo")


def test_a_note_with_no_label_after_it_is_kept(page):
    page.keyboard.type("nAsk the team")
    with page.expect_response(
        lambda response: "Ask the team" in (response.request.post_data or "")
    ):
        pass

    page.reload()

    expect(page.locator("textarea")).to_have_value("Ask the team")


def test_the_page_asks_once_about_an_unclear_edit(review, open_page, cli):
    review(grade("first.jsonl")).label(truth, 30)
    grade("second.jsonl", summary="Is the reply polite and patient?")
    page = open_page(review("second.jsonl", "--rater", "ann").url)

    page.get_by_role("button", name="Yes: use those labels").click()

    status(page).to_contain_text("30 of 100")
    assert cli("calibrate", "second.jsonl", "--json").json["labelled"] == 30


def test_a_link_opens_its_row_after_a_restart_and_a_removed_line(review, open_page):
    server = review(grade("first.jsonl"))
    page = open_page(server.url)
    page.locator(".item a").nth(7).click()
    expect(page.locator("dialog")).to_contain_text("Request 7")
    server.kill()
    lines = Path("first.jsonl").read_text().splitlines(keepends=True)
    Path("first.jsonl").write_text("".join(lines[:2] + lines[3:]))

    again = review("first.jsonl")

    expect(open_page(page.url).locator("dialog")).to_contain_text("Request 7")
    assert again.fetch("/", query="")[0] == 403
    expect(open_page(f"{again.url}#row=abc").get_by_role("alert")).to_contain_text("is not in")


def test_a_labelled_row_that_the_judge_failed_on_is_not_called_unlabelled(review, open_page):
    server = review(grade("first.jsonl", range(5), judge=lambda case: json.loads("{")))
    server.label(truth, 2)

    page = open_page(server.url)

    expect(page.locator(".facets button", has_text="with no grade")).to_contain_text("2")
