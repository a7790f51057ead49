"""A saved page keeps the failures, and `review` serves all that it has no room for."""

import json
import re
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

import judgekit
from judgekit.core.resources import bundled
from tests.support.provider import grade

pytestmark = pytest.mark.browser
SAMPLES = bundled("benchmarks", "samples")


def is_drawn(picture):
    return picture.evaluate("i => i.decode().then(() => i.naturalWidth > 0)")


def open_row(page, words):
    page.fill("input[type=search]", words)
    expect(page.locator(".item")).to_have_count(1)
    page.locator(".item a").click()
    return page.locator("dialog")


@pytest.fixture
def long_run(jsonl):
    """120 conversations with a picture each, graded from predictions. The last ten are wrong."""
    conversations, answers = [], []
    for n in range(120):
        Image.new("RGB", (20, 20), (n, 0, 0)).save(f"{n}.png")
        turns = [{"user": f"My code is word{n}.", "assistant": "Noted.", "images": [f"{n}.png"]}]
        asked = {"id": "q", "ability": "MR", "question": "Which city?", "answer": "Oslo"}
        conversations.append({"id": f"c{n}", "turns": turns, "questions": [asked]})
        answers.append({"id": f"c{n}/q", "prediction": "Oslo" if n < 110 else "Lima"})
    data, given = jsonl(conversations, "data.jsonl"), jsonl(answers, "answers.jsonl")
    return judgekit.bench("mmrc", data=data, predictions=given, judge="lexical", run="run")


def test_failed_conversations_come_first_with_their_turns_and_pictures(
    long_run, open_page, review, monkeypatch
):
    monkeypatch.setattr("judgekit.reports.page._ROOM_FOR_PICTURES", 3000)
    page = open_page(long_run.save("page.html"))
    items = page.locator(".transcripts .item")

    assert items.locator("summary b").all_inner_texts()[:10] == [f"c{n}" for n in range(110, 120)]
    items.nth(9).locator("summary").click()
    expect(items.nth(9)).to_contain_text("word119")
    expect(items.nth(9).locator("img[src]")).to_have_count(1)
    assert items.last.locator("img").count() == 0
    expect(page.locator(".transcripts .note")).to_contain_text(
        re.compile(r"only the first \d+ have all their pictures.*judgekit review run")
    )

    row = open_row(open_page(review("run").url), "word109")
    expect(row).to_contain_text("My code is word109.")
    assert is_drawn(row.locator("img"))


def test_mem_gallery_shows_the_pictures_that_a_question_is_about(review, open_page):
    given = SAMPLES / "mem-gallery" / "results"
    result = judgekit.bench("mem-gallery", data="sample", predictions=given, judge="lexical")
    page = open_page(result.save("page.html"))

    for speaker in ("Question", "Clue"):
        assert page.locator(f".entry:has(b:text-matches('^{speaker} ')) img").count() > 0

    served = open_page(review(result.run).url + "#filter=column.subtask|is|VS")
    served.locator(".item a").first.click()
    assert is_drawn(served.locator("h3:text-is('Clues') + .chat img").first)
    expect(served.locator("dialog .chat").first).to_contain_text("round D1:1")


def test_convbench_row_has_its_picture(provider, review, open_page):
    model, judge = provider(lambda _: "An answer.").model, provider(grade("a")).model
    result = judgekit.bench("convbench", data="sample", model=model, judge=judge)
    page = open_page(review(result.run).url)

    page.locator(".item a").last.click()

    assert is_drawn(page.locator("dialog img"))
    expect(page.locator("dialog")).to_contain_text("Turn 3")


def test_review_has_every_frame_of_a_game(review, open_page):
    result = judgekit.bench("rng-pairs", model="random", seeds=0, modality="image")
    page = open_page(review(result.run).url)

    page.locator(".item a").click()
    slider = page.get_by_label("Step", exact=True)
    last = slider.get_attribute("max")
    first = page.locator("dialog img").first.get_attribute("src")
    assert is_drawn(page.locator("dialog img").first)
    slider.fill(last)

    assert int(last) > 320
    expect(page.locator(".frames b")).to_contain_text(f"{last} of {last}")
    assert page.locator("dialog img").last.get_attribute("src") != first
    assert is_drawn(page.locator("dialog img").last)


def test_games_page_replays_the_worst_episode_first(open_page):
    how = {"size": 5, "seeds": "0-7", "modality": "text", "max_steps": 25}
    result = judgekit.bench("rng-maze", model="careless:0.1", **how)

    page = open_page(result.save("page.html"))

    lost = ["still lost" in text for text in page.locator(".replay summary").all_inner_texts()]
    assert set(lost) == {True, False}
    assert lost == sorted(lost, reverse=True)
    expect(page.locator(".transcripts .note")).to_contain_text(f"judgekit review {result.run}")


@pytest.mark.parametrize("command", ["score", "report"])
def test_scores_page_keeps_the_failures_whole(cli, jsonl, open_page, monkeypatch, command):
    monkeypatch.setattr("judgekit.grading.page_rows.PAGE_ROWS", 20)
    monkeypatch.setattr("judgekit.grading.page_rows.WHOLE_ROWS", 5)
    rows = [{"id": n, "prediction": "ab"[n >= 57], "reference": "a"} for n in range(60)]
    cli("score", jsonl(rows), "--rubric", "exact", "--out", "out.jsonl", "--report", "score.html")
    cli("report", "out.jsonl", "--report", "report.html")

    page = open_page(f"{command}.html")

    assert page.locator(".item a").all_inner_texts()[:4] == ["57", "58", "59", "0"]
    expect(page.locator("main")).to_contain_text("the first 20 of 60")
    expect(page.locator("main")).to_contain_text("For the other rows")
    page.locator(".item a").nth(2).click()
    expect(page.locator("dialog .answer")).to_have_text("b")


def test_disagreements_past_the_pages_room_are_in_review(cli, jsonl, review, open_page):
    rows = [
        {"prediction": f"p{n}", "human": n % 2, "good": n % 2, "bad": (n + (n < 2100)) % 2}
        for n in range(2400)
    ]
    judges = "--judge-column", "good", "--judge-column", "bad"
    cli("calibrate", jsonl(rows), *judges, "--report", "page.html", "--out", "all.jsonl")

    expect(open_page("page.html").locator("main")).to_contain_text("For the others, add --out")
    page = open_page(review("all.jsonl").url + "#filter=column.disagreeing|has|bad")
    expect(page.locator("output")).to_have_text("2,100 of 2,400")


def test_alignment_lists_every_mended_row(cli, jsonl, open_page):
    rows = [{"prediction": f"p{n}", "human": 1 + n % 4, "judge": 2 + n % 4} for n in range(640)]
    cli("align", jsonl(rows), "--judge-column", "judge", "--report", "page.html")

    expect(open_page("page.html").locator("output")).to_have_text("640 of 640")


def test_disagreement_opens_with_that_judges_grade_and_reason(cli, jsonl, provider, open_page):
    def judge(call):
        name = call.body["model"]
        return grade({"kind": "correct", "harsh": "incorrect"}[name], f"So says {name}.")

    server = provider(judge)
    rows = [{"prediction": f"p{n}", "reference": "r", "human": n % 2} for n in range(30)]
    cli("score", jsonl(rows), "--judge", server.named("kind"), "--out", "out.jsonl")
    cli("calibrate", "out.jsonl", "--judge", server.named("harsh"), "--report", "page.html")
    page = open_page("page.html")

    for name, other, given in (("kind", "harsh", "correct"), ("harsh", "kind", "incorrect")):
        table = page.locator(f"h3:text-matches('disagreements of .*{name}$') + .cases")
        table.locator(".item a").first.click()
        expect(table.locator("dialog .verdict .grade")).to_have_text(given)
        expect(table.locator("dialog .verdict")).to_contain_text(f"So says {name}.")
        expect(table.locator("dialog")).not_to_contain_text(other)
        page.keyboard.press("Escape")


def test_claim_in_the_models_own_words_marks_its_sentence(cli, jsonl, provider, review, open_page):
    keys = ("sentence", "claim", "evidence", "verdict")
    found = [
        (1, "It was posted on Monday", "was sent on Monday", "supported"),
        (2, "Shipping costs the customer nothing", "", "unsupported"),
    ]
    server = provider(json.dumps({"claims": [dict(zip(keys, c, strict=True)) for c in found]}))
    answer = "😀 We posted it on Monday. You won't pay for postage!"
    rows = jsonl([{"prediction": answer, "passages": ["Order 7 was sent on Monday."]}])
    flags = "--rubric", "faithfulness", "--judge", server.model
    cli("score", rows, *flags, "--out", "out.jsonl", "--report", "out.html")

    for place in (review("out.jsonl").url, Path("out.html")):
        page = open_page(place)
        page.locator(".item a").click()
        expect(page.locator("mark.unsupported")).to_have_text("You won't pay for postage!")
        expect(page.locator("mark.evidence")).to_have_text("was sent on Monday")
        expect(page.locator(".claims .verdict")).to_contain_text("Shipping costs the customer")
