"""Time the review page in Chromium, on simulated logs.

python benchmarks/speed/review.py [ROWS]
"""

import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright
from processes import measure

LIMITS = {
    "first screen": 3,
    "filter": 0.3,
    "search": 0.3,
    "filter by a word": 0.3,
    "sort": 0.3,
    "next row to label": 0.1,
}
# From an event in the page until the text of an element has changed.
UNTIL_CHANGED = """([act, watched]) => new Promise((done) => {
  const read = () => document.querySelector(watched)?.textContent, before = read();
  const start = performance.now();
  new MutationObserver((_, own) => {
    if (read() === before) return;
    own.disconnect();
    requestAnimationFrame(() => done((performance.now() - start) / 1000));
  }).observe(document.body, { childList: true, subtree: true });
  if (typeof act === "string") dispatchKey(act); else go(act);
  function go(changes) {
    const state = new URLSearchParams(location.hash.slice(1));
    for (const [name, value] of Object.entries(changes)) {
      if (value === null) state.delete(name); else state.set(name, value);
    }
    location.hash = state;
  }
  function dispatchKey(key) {
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  }
})"""


def write_rows(path: Path, count: int) -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(5000)]

    def text(length: int) -> str:
        return " ".join(rng.choices(words, k=length))

    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            answer = text(40)
            row = {"id": number, "group": number // 5, "system": f"bot {number % 3}"}
            row |= {"question": text(12), "prediction": answer, "passages": [text(60), text(60)]}
            row["reference"] = answer if rng.random() < 0.7 else text(10)
            file.write(json.dumps(row) + "\n")


def timings(page: Page, results: Path, count: int) -> dict[str, float]:
    start = time.perf_counter()
    command = [sys.executable, "-m", "judgekit", "review", results, "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            page.goto(server.stdout.readline().decode())
            page.wait_for_selector(".item")
            found = {"first screen": time.perf_counter() - start}
            page.wait_for_selector(f"output:text-is('{count:,} of {count:,}')", timeout=600_000)
            page.wait_for_selector("p[role=status]", state="hidden")
            found["every row read"] = time.perf_counter() - start
            with results.open(encoding="utf-8") as file:
                first, second, *_ = json.loads(file.readline())["passages"][0].split()
            words = [first, second, f'"{first} {second}"', "th*"]
            changes = {
                "filter": [{"filter": f"system|is|bot {n}"} for n in range(3)],
                "search": [{"filter": None, "q": word} for word in words],
                "filter by a word": [
                    {"q": None, "filter": f"column.passages|has|{word}"} for word in words[:2]
                ],
                "sort": [
                    {"filter": None, "sort": key}
                    for key in ("question", "grade.exact", "prediction")
                ],
            }
            for name, acts in changes.items():
                found[name] = max(page.evaluate(UNTIL_CHANGED, [act, "tbody"]) for act in acts)
            page.get_by_role("link", name="Label", exact=True).click()
            page.wait_for_selector(".asking")
            presses = [page.evaluate(UNTIL_CHANGED, ["1", ".answer"]) for _ in range(30)]
            return found | {"next row to label": statistics.quantiles(presses, n=10)[-1]}
        finally:
            server.terminate()


def main() -> int:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_rows(rows := Path(folder, "rows.jsonl"), count)
        results = Path(folder, "results.jsonl")
        measure(["-m", "judgekit", "score", rows, "--rubric", "exact", "--out", results])
        parsing = measure(
            ["-c", f"import json\nfor line in open({str(results)!r}): json.loads(line)"]
        )[0]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        found = timings(browser.new_page(), results, count)
        print(f"{count:,} rows, {results.stat().st_size / 1e6:.0f} MB, parsed in {parsing:.1f} s")
    print(f"{'':20}{'seconds':>9}{'limit':>7}{'÷ parsing':>11}")
    for name, seconds in found.items():
        print(f"{name:20}{seconds:9.3f}{LIMITS.get(name, ''):>7}{seconds / parsing:11.2f}")
    return int(any(found[name] > limit for name, limit in LIMITS.items()))


if __name__ == "__main__":
    sys.exit(main())
