from pathlib import Path

import pytest

HOSTILE = "<img src=x onerror=alert(1)></td><script>alert(2)</script>[bold]\x1b[31m | $x$"


@pytest.fixture
def rows(jsonl):
    plain = [
        {"prediction": f"answer {n}", "reference": "answer 1", "kind": "plain"} for n in range(300)
    ]
    return jsonl([*plain, {"prediction": f"needle {HOSTILE}", "reference": "x", "kind": HOSTILE}])


def test_users_text_stays_text_in_the_terminal_and_in_markdown(cli, rows):
    result = cli("score", rows, "--rubric", "exact", "--by", "kind", "--report", "page.md")

    assert "\x1b" not in result.stdout
    assert "[bold]\\x1b[31m" in result.stdout
    assert "<img" not in Path("page.md").read_text(encoding="utf-8")
    assert r"\| \$x\$" in Path("page.md").read_text(encoding="utf-8")


@pytest.mark.browser
@pytest.mark.parametrize("width", [390, 1200])
def test_page_searches_every_row_and_shows_markup_as_text(cli, rows, open_page, width):
    cli("score", rows, "--rubric", "exact", "--by", "kind", "--report", "page.html")
    page = open_page("page.html", width)

    page.fill("input[type=search]", "NEEDLE")

    assert page.locator("output").inner_text() == "1 of 301"
    assert "<script>alert(2)</script>" in page.locator("tr.item:visible").inner_text()
    assert page.locator(".bars .track").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= width
