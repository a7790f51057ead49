"""Searching, filtering and sorting, which work alike in the review page and in a saved one."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

import judgekit

pytestmark = pytest.mark.browser
SIZES = ["900", "n/a", "1,000", "-2.5", "12000", "10"]
IDS = ["u10", "u9", "u1", "u100", "u2", "u20"]


@pytest.fixture(params=["served", "saved"])
def show(request, review, open_page):
    """Opens `out.jsonl` in the review page, or `out.html`."""
    return lambda: open_page(review("out.jsonl").url if request.param == "served" else "out.html")


def score(cli, rows, *flags):
    done = cli("score", rows, *flags, "--out", "out.jsonl", "--report", "out.html")
    assert done.status == 0, done.stderr


def expect_ids(page, ids):
    expect(page.locator(".item a")).to_have_text(ids)


def add_filter(page, column, condition, value):
    page.get_by_label("Filter by").select_option(label=column)
    page.get_by_label("Condition").select_option(label=condition)
    box = page.get_by_label("Value")
    if box.evaluate("box => box.tagName") == "SELECT":
        box.select_option(value)
    else:
        box.fill(value)
    page.get_by_role("button", name="Add").click()


def test_search_finds_whole_words_in_all_that_a_row_shows(cli, jsonl, provider, show):
    def row(id_, earlier="Hello.", argument="none", passage="Plain.", answer="Fine."):
        function = {"name": "look_up", "arguments": json.dumps({"note": f"first\n{argument}"})}
        messages = [
            {"role": "user", "content": earlier},
            {"role": "assistant", "content": "Yes?"},
            {"role": "user", "content": "Where is it?"},
            {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]},
            {"role": "tool", "tool_call_id": "1", "content": "Sent."},
            {"role": "assistant", "content": answer},
        ]
        return {"id": id_, "messages": messages, "passages": [f"One line.\n{passage}"]}

    def judge(call):
        claim = "The parcel is a heron" if "Tall" in call.text else "All is well"
        found = {"sentence": 1, "claim": claim, "evidence": "", "verdict": "unsupported"}
        return json.dumps({"claims": [found]})

    rows = [
        row("turn", earlier="My walrus is late."),
        row("call", argument="otter"),
        row("passage", passage="Cat food ships free."),
        row("longer", answer="That category is 我的小猫."),
        row("claim", answer="Tall."),
    ]
    score(cli, jsonl(rows), "--rubric", "faithfulness", "--judge", provider(judge).model)
    page = show()

    for words, ids in {
        "walrus": ["turn"],
        "otter": ["call"],
        "cat": ["passage"],
        "cat*": ["passage", "longer"],
        "小猫": ["longer"],
        '"food ships" where': ["passage"],
        '"ships food"': [],
        "heron": ["claim"],
    }.items():
        page.fill("input[type=search]", words)
        expect_ids(page, ids)
    page.fill("input[type=search]", "")
    titles = page.get_by_label("Filter by").locator("option").all_inner_texts()
    add_filter(page, next(each for each in titles if each.lower() == "passages"), "has", "cat")
    expect_ids(page, ["passage"])


def test_search_finds_labels_and_notes_as_they_are_given(review, results, open_page):
    server = review(results)
    page = open_page(server.url)
    given = {"row": server.row(7)["row"], "metric": "exact", "label": "incorrect"}
    server.ask("label", action="remark", note="Sounds sarcastic", rater="imke", **given)

    for word in ("sarcastic", "imke"):
        page.fill("input[type=search]", "nothing")
        expect_ids(page, [])
        page.fill("input[type=search]", word)
        expect_ids(page, ["r7"])


@pytest.fixture
def graded(cli, jsonl):
    Path("own.j2").write_text(
        '{#\nscale = { kind = "labels", values = { poor = 0, fair = 1, good = 2 } }\n#}\n'
        '{{ prediction | tagged("a") }}'
    )
    rows = [
        {"id": id_, "prediction": f"{'The same long start. ' * 6}{9 - n}", "size": size}
        for n, (id_, size) in enumerate(zip(IDS, SIZES, strict=True))
    ]
    grades = dict(zip(IDS, ["poor", "poor", "fair", "fair", "good", "good"], strict=True))
    judgekit.evaluate(
        rows,
        rubrics="own.j2",
        judge=lambda case: grades[case.id],
        by="size",
        out="out.jsonl",
        report="out.html",
    )


def test_grade_with_few_values_is_filtered_by_below_above_and_any_of(graded, show):
    page = show()
    grade = page.locator(".cases th").nth(1).inner_text()

    for condition, value, ids in (
        ("is below", "good", IDS[:4]),
        ("is above", "poor", IDS[2:]),
        ("is any of", ["poor", "good"], [*IDS[:2], *IDS[4:]]),
    ):
        add_filter(page, grade, condition, value)
        expect_ids(page, ids)
        page.go_back()
        expect_ids(page, IDS)


def test_two_bars_of_one_chart_mean_either(review, open_page):
    grades = [n / 20 for n in range(21)]
    Path("own.j2").write_text(
        '{#\nscale = { kind = "numbers", min = 0, max = 100 }\n#}\n{{ prediction | tagged("a") }}'
    )
    rows = [
        {"prediction": str(round(100 * g)), "system": "xyz"[n % 3]} for n, g in enumerate(grades)
    ]
    judgekit.evaluate(rows, rubrics="own.j2", judge=lambda c: int(c.prediction), out="out.jsonl")
    page = open_page(review("out.jsonl").url)

    for bar, count in (("0 to 20", 4), ("80 to 100", 9), ("x", 3), ("y", 6), ("x", 3)):
        page.locator(f".facets button:has(span:text-is('{bar}'))").click()
        expect(page.locator("output")).to_have_text(f"{count} of 21")


def test_order_is_natural_and_a_number_may_have_commas(graded, show):
    page = show()

    for column, ids in {
        "Id": ["u1", "u2", "u9", "u10", "u20", "u100"],
        "Answer": IDS[::-1],
        "size": ["u100", "u20", "u10", "u1", "u2", "u9"],
    }.items():
        page.get_by_label("Sort by").select_option(label=column)
        expect_ids(page, ids)
    page.get_by_label("Reverse the order").click()
    expect_ids(page, ["u2", "u1", "u10", "u20", "u100", "u9"])
    add_filter(page, "size", "≥", "1,000")
    expect_ids(page, ["u2", "u1"])


def test_typed_limit_may_have_commas(cli, jsonl, show):
    rows = [{"prediction": "a", "reference": "a", "tokens": 100 * n} for n in range(15)]
    score(cli, jsonl(rows), "--rubric", "exact", "--by", "tokens")
    page = show()

    add_filter(page, "tokens", "≥", "1,000")

    expect(page.locator("output")).to_have_text("5 of 15")


@pytest.mark.parametrize("cut", [b'{"id": "r400", "quest', '{"id": "r4é'.encode()[:-1]])
def test_half_written_last_line_is_left_out_and_named(review, open_page, cut):
    path = judgekit.score(["é", "b"], ["é", "c"], "exact").save("cut.jsonl")
    path.write_bytes(path.read_bytes() + cut)

    page = open_page(review(path).url)

    expect(page.locator("output")).to_have_text("2 of 2")
    expect(page.locator("tbody")).to_contain_text("é")
    expect(page.locator("p[role=status]")).to_contain_text("line 3, is only half written")
