"""The report in a real browser."""

import pytest

pytestmark = pytest.mark.browser
MARKUP = "<img src=x onerror=alert(1)></td><script>alert(2)</script> $x^{$ **bold**"


@pytest.fixture
def report(cli, jsonl):
    rows = [
        {
            "prediction": f"{MARKUP} {'long' * n} row{n}",
            "category": [MARKUP, "日本語"][n % 2],
            "ann": [MARKUP, "fine"][n % 3 > 0],
            "bo": [MARKUP, "fine"][n % 3 > 0 and n != 4],
            "<b>judge</b>": [MARKUP, "fine"][n % 3 > 0 and n % 7 > 0],
            "<b>judge</b>_reason": MARKUP,
            "other": "fine",
        }
        for n in range(90)
    ]
    flags = "--human", "ann", "--human", "bo", "--cost", "other=0", "--cost", "<b>judge</b>=2"
    judges = "--judge-column", "<b>judge</b>", "--judge-column", "other"
    assert cli("calibrate", jsonl(rows), *flags, *judges, "--report", "report.html").status == 0
    return "report.html"


@pytest.mark.parametrize("width", [390, 1200])
def test_markup_stays_text_and_the_page_fits(report, open_page, width):
    page = open_page(report, width)

    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert "<b>judge</b>" in page.locator("h1 + .note").inner_text()
    assert MARKUP in page.locator(".cases .item").first.inner_text()
    assert page.locator("main script, main b, img[src=x]").count() == 0
    drawn = page.locator("figure img").evaluate_all("all => all.map(img => img.naturalWidth > 0)")
    assert drawn == [True] * 5


def test_disagreements_can_be_searched(report, open_page):
    page = open_page(report)
    page.fill("input[type=search]", "row14")
    # Each judge has its own table, with its own search.
    assert [each.locator(".item:visible").count() for each in page.locator(".cases").all()] == [
        1,
        31,
    ]
