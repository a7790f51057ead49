"""The corrected mean's interval holds while rows come and go between rounds of labelling."""

import json
from pathlib import Path

import numpy as np
import pytest

from judgekit.analysis.calibration.measures import Means
from judgekit.analysis.calibration.study import Study
from judgekit.core.options import CalibrationOptions, ReviewOptions
from judgekit.results import ResultsFile, find_sheets, load_table
from judgekit.results.labels import find_raters
from judgekit.review_page.files import ReviewedFile
from judgekit.review_page.labeller import Labeller, Rater, Response

TRIALS = 150
DETAILS = {"format": 1, "rubric": "exact", "judge": "rule"}


def draw(rng, size, right, lenience):
    """Each row's text, truth and grade. The judge passes the share `lenience` of wrong answers."""
    truths = rng.random(size) < right
    grades = np.where(truths, rng.random(size) > 0.03, rng.random(size) < lenience)
    texts = map(str, rng.integers(2**62, size=size))
    return list(zip(texts, truths.tolist(), grades.tolist(), strict=True))


def write(path, rows):
    lines = (
        {"id": n, "prediction": text, "reference": "r", "value": int(grade), "judgekit": DETAILS}
        for n, (text, _, grade) in enumerate(rows)
    )
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines), encoding="utf-8")


def label(path, rows, count):
    write(path, rows)
    file = ReviewedFile(path, {}, ReviewOptions())
    list(file.load())
    labeller, rater = Labeller(file, ReviewOptions()), Rater("ann", set())
    for _ in range(count):
        name = labeller.next_task(rater, more=True)["task"]["row"]
        is_right = rows[file.names.place(name)][1]
        labeller.answer(rater, Response(name, "exact", "correct" if is_right else "incorrect"))


def estimate(path):
    files = [file := ResultsFile.open(path, {}), *find_sheets(file, None)]
    study = Study.of(
        load_table(files, (), find_raters(files, ()), by_judge=True), CalibrationOptions()
    )
    return Means(study, np.ones(study.rows.size, bool)).corrected(study.judges["rule"])


@pytest.mark.slow
@pytest.mark.parametrize(("added", "later_labels"), [(20, 0), (200, 0), (200, 15), (200, 60)])
def test_the_interval_covers_the_true_mean(monkeypatch, added, later_labels):
    """The new rows are harder, and the judge is worse on them, so ignoring them would mislead."""
    monkeypatch.setattr("os.fsync", lambda _: None)
    rng, covered, widths, errors = np.random.default_rng(0), 0, [], []
    for trial in range(TRIALS):
        Path(str(trial)).mkdir()
        monkeypatch.chdir(str(trial))
        path, old = Path("results.jsonl"), draw(rng, 200, right=0.85, lenience=0.2)
        label(path, old, 60)
        rows = draw(rng, added, right=0.4, lenience=0.7) + old[40:]
        label(path, rows, later_labels)

        found, truth = estimate(path), np.mean([row[1] for row in rows])
        if found.ci:
            covered += found.ci[0] <= truth <= found.ci[1]
            widths.append(found.ci[1] - found.ci[0])
            errors.append(found.value - truth)
        monkeypatch.chdir("..")

    print(
        f"covered {covered / TRIALS:.1%}, width {np.mean(widths):.2f}, bias {np.mean(errors):+.3f}"
    )
    assert covered >= 0.93 * TRIALS
