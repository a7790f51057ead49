"""The review page and the offline pages, in Chromium."""

import json
import re
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

import judgekit
from tests.compatibility.commands import top_grades
from tests.support.provider import grade

pytestmark = pytest.mark.browser
MARKUP = "<img src=x onerror=alert(1)></script>"


def fits(page, width):
    return page.evaluate("document.documentElement.scrollWidth") <= width


def press(page, key, status):
    page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text(status)


def test_browsing_has_urls_and_back_works(review, results, open_page):
    page = open_page(review(results).url)
    count = page.locator("output")

    page.locator(".facets button", has_text="incorrect").click()
    expect(page.locator(".tiles dd").first).to_have_text("0.000")
    failed = count.inner_text()
    page.get_by_role("button", name="Id", exact=True).click()
    expect(page.locator("th[aria-sort]")).to_have_count(1)
    page.locator(".item").first.click()
    title = page.locator("dialog header b").inner_text()

    expect(open_page(page.url).locator("dialog header b")).to_have_text(title)
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
    expect(count).to_have_text(failed)
    page.go_back()
    page.go_back()
    expect(count).to_have_text("400 of 400")


def test_browsing_works_by_keyboard_alone(review, results, open_page):
    page = open_page(review(results).url)
    expect(page.locator("output")).to_have_text("400 of 400")

    page.keyboard.type('/"answer 39*')
    expect(page.locator("output")).to_have_text(re.compile(r"^\d\d of 400"))
    page.wait_for_timeout(300)
    while not page.evaluate("document.activeElement.matches('.item a')"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("dialog header b")).to_have_text("Row r39")
    page.keyboard.press("j")
    expect(page.locator("dialog header b")).to_have_text(re.compile(r"Row r(?!39$)"))
    page.keyboard.press("0")
    expect(page.locator("dialog [aria-pressed=true]")).to_contain_text("incorrect")
    page.keyboard.press("Escape")

    expect(page.locator(".item a:focus")).to_have_count(1)
    assert json.loads(Path("results.labels.jsonl").read_text().splitlines()[-1])["blind"] is False


def test_labelling_is_blind_and_survives_a_reload_and_a_restart(review, results, open_page, cli):
    server = review(results)
    page = open_page(f"{server.url}#view=label", 390)
    expect(page.get_by_role("status")).to_contain_text("0 of 100")
    asked = []
    page.on("request", lambda request: asked.append(request.url))

    press(page, "1", "1 of 100")
    second = page.locator(".answer").inner_text()
    page.keyboard.type("nToo short 0")
    page.keyboard.press("Enter")
    press(page, "0", "2 of 100")
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("2 of 100")
    press(page, "u", "1 of 100")
    assert (page.locator(".answer").inner_text(), page.locator("textarea").input_value()) == (
        second,
        "Too short 0",
    )
    press(page, "0", "2 of 100")
    press(page, "s", "1 skipped")
    assert fits(page, 390)
    assert not [url for url in asked if re.search("/api/(query|row|agreement)", url)]

    server.kill()
    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    unsaved = page.locator(".answer").inner_text()
    again = open_page(f"{review(results).url}#view=label")
    expect(again.get_by_role("status")).to_contain_text("2 of 100 labelled, 1 skipped")
    assert again.locator(".answer").inner_text() == unsaved
    assert cli("calibrate", results, "--json").json["labelled"] == 2


def test_save_that_the_disk_refuses_is_shown(review, results, open_page):
    page = open_page(f"{review(results).url}#view=label")
    expect(page.get_by_role("status")).to_contain_text("0 of 100")
    Path("results.labels.jsonl").unlink()
    Path("results.labels.jsonl").mkdir()

    page.keyboard.press("1")

    expect(page.get_by_role("alert")).to_contain_text("Not saved. Cannot read")
    expect(page.get_by_role("status")).to_contain_text("0 of 100")


def test_agreement_leads_to_the_disagreements_and_their_notes(review, results, open_page):
    server = review(results)
    first = server.label(lambda _: "incorrect", 30)
    for task in first:
        server.ask(
            "label",
            row=task["row"],
            metric="exact",
            label="incorrect",
            note=MARKUP,
            action="answer",
        )
    page = open_page(server.url)

    page.get_by_role("link", name="Agreement", exact=True).click()
    expect(page.locator("main")).to_contain_text("On 30 labelled rows")
    page.get_by_role("link", name="Read the disagreements").click()

    expect(page.locator(".tiles dd").first).to_have_text("1.000")
    expect(page.locator(".item").first).to_contain_text(f"ann: {MARKUP}")


def test_long_scale_is_typed(review, open_page, cli):
    Path("own.j2").write_text(
        '{#\nscale = { kind = "numbers", min = 0, max = 100 }\n#}\n{{ prediction | tagged("a") }}'
    )
    judgekit.score(["a", "b"], rubric="own.j2", judge=lambda case: 50).save("long.jsonl")
    page = open_page(f"{review('long.jsonl').url}#view=label")
    expect(page.get_by_role("status")).to_contain_text("0 of 2")

    page.keyboard.type("85")
    press(page, "Enter", "1 of 2")

    assert cli("calibrate", "long.jsonl", "--json").json["humans"]["mean"]["value"] == 85


@pytest.fixture
def logged(provider, cli, jsonl):
    Image.new("RGB", (40, 30), "red").save("shot.png")
    call = {
        "id": "1",
        "type": "function",
        "function": {"name": "look_up", "arguments": '{"order": 7}'},
    }
    picture = {"type": "image_url", "image_url": {"url": "shot.png"}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": MARKUP}, picture]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Sent on Monday."},
        {"role": "assistant", "content": "😀 It was sent on Monday. Postage is free."},
    ]
    keys = ("sentence", "claim", "evidence", "verdict")
    found = [
        (1, "It was sent on Monday", "sent on Monday", "supported"),
        (2, "Postage is free", "", "unsupported"),
    ]
    claims = json.dumps({"claims": [dict(zip(keys, each, strict=True)) for each in found]})
    items = json.dumps({"item_1": {"reason": "It is kind. " * 300, "holds": True}})
    server = provider(lambda call: claims if "claims" in call.schema["properties"] else items)
    row = {
        "messages": messages,
        "passages": ["Order 7 was sent on Monday."],
        "checklist": ["Is polite."],
    }
    rubrics = ["--rubric", "faithfulness", "--rubric", "checklist", "--judge", server.model]
    assert (
        cli("score", jsonl([row]), *rubrics, "--out", "logs.jsonl", "--report", "logs.html").status
        == 0
    )


@pytest.mark.parametrize("width", [390, 1200])
@pytest.mark.parametrize("served", [True, False], ids=["served", "offline"])
def test_row_shows_all_that_the_judge_saw_and_said(review, logged, open_page, served, width):
    page = open_page(review("logs.jsonl").url if served else "logs.html", width)

    page.locator(".item a").click()

    row = page.locator("dialog")
    expect(row.locator(".chat .user")).to_contain_text(MARKUP)
    for role in ("assistant", "tool"):
        expect(row.locator(f".{role} .call")).to_have_text('look_up({"order": 7})')
    expect(row.locator(".chat .tool")).to_contain_text("Sent on Monday.")
    expect(row.locator("mark.unsupported")).to_have_text("Postage is free")
    expect(row.locator("mark.evidence")).to_have_text("sent on Monday")
    expect(row.locator("aside")).to_contain_text("Is polite.")
    assert row.locator("img").evaluate("i => i.decode().then(() => i.naturalWidth)") == 40
    assert fits(page, width)
    assert row.evaluate("d => d.scrollWidth <= d.clientWidth")


def test_each_order_and_juror_is_shown_and_a_sentence_says_who_won(provider, open_page):
    server = provider(
        lambda call: grade(
            "ab"[call.text.index("good one") > call.text.index("poor one")], call.body["model"]
        )
    )
    jury = [server.named(name) for name in ("first-juror", "second-juror")]
    page = open_page(
        judgekit.compare([f"good one {n}" for n in range(20)], ["poor one"] * 20, judge=jury).save(
            "p.html"
        )
    )

    expect(page.locator("h1 + .note")).to_contain_text("Answer a wins")
    page.locator(".item a").first.click()

    for text in ("Order as given", "Order swapped", "first-juror", "second-juror"):
        expect(page.locator("dialog aside")).to_contain_text(text)


def test_offline_table_sorts_filters_and_finds_whole_words(results, cli, open_page):
    cli("score", results, "--rubric", "exact", "--report", "page.html")
    page = open_page("page.html")
    passed = sum(json.loads(line)["value"] for line in results.read_text().splitlines())

    page.fill("input[type=search]", "correct")
    expect(page.locator("output")).to_have_text(f"{passed:g} of 400")
    page.fill("input[type=search]", "")
    page.get_by_label("Filter by").select_option("system")
    page.get_by_label("Value").select_option("y")
    page.get_by_role("button", name="Add").click()
    for _ in range(2):
        page.get_by_role("button", name="Id").click()

    expect(page.locator("output")).to_have_text("200 of 400")
    expect(page.locator(".item a").first).to_have_text("r399")


def test_calibration_page_lists_every_disagreement_of_every_judge(cli, jsonl, open_page):
    rows = [
        {"prediction": f"p{n}", "human": n % 2, "kind": 1, "fair": (n + (n < 7)) % 2}
        for n in range(276)
    ]
    cli(
        "calibrate",
        jsonl(rows),
        "--judge-column",
        "kind",
        "--judge-column",
        "fair",
        "--report",
        "page.html",
    )

    page = open_page("page.html")

    assert page.locator("output").all_inner_texts() == ["7 of 7", "138 of 138"]
    expect(page.locator("h2:text-is('kind') + .note")).to_contain_text("No:")


def test_weak_ability_leads_to_its_failed_conversations(open_page):
    result = judgekit.bench("mmrc", data="sample", model=lambda _: "Zebra.", judge="lexical")
    page = open_page(result.save("page.html"))

    page.get_by_role("link", name="IU Information Update").click()

    shown = page.locator(".transcripts .item:visible")
    expect(page.locator(".transcripts .chip")).to_be_in_viewport()
    assert 0 < shown.count() == page.locator(".transcripts .item", has_text="(IU)").count()


def test_real_logs_can_be_browsed_and_labelled(public_data, provider, review, open_page, cli):
    server = provider(lambda call: top_grades(call).replace("Scripted.", "A long reason. " * 200))
    cli(
        "score",
        public_data("mtrag/logs.jsonl"),
        "--rubric",
        "relevance",
        "--judge",
        server.model,
        "--out",
        "m.jsonl",
    )
    page = open_page(review("m.jsonl").url, 390)

    page.locator(".facets button", has_text="disagree").click()
    expect(page.locator("output")).to_have_text("60 of 164")
    assert fits(page, 390)
    page.locator(".item a").nth(5).click()
    expect(page.locator("dialog")).to_contain_text("Passage 1")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Label", exact=True).click()
    expect(page.get_by_role("status")).to_contain_text("0 of 100")
    press(page, "1", "1 of 100")
