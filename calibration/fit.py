"""Refits the local and lexical judges, and reports their agreement out of fold.

Run from the checkout: python -m calibration.fit DATA
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from sklearn.metrics import cohen_kappa_score

from calibration.fitting import ANSWER_SETS, Fitting
from calibration.sets import fold_of
from judgekit.judges.local.weights import WEIGHTS_FILE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled sets")
    parser.add_argument("--out", type=Path, default=WEIGHTS_FILE, help="default: the shipped file")
    options = parser.parse_args()
    weights = {}
    for judge in ("lexical", "local"):
        fitting = Fitting(options.data, judge)
        weights[judge] = asdict(fitting.weights())
        for name in ANSWER_SETS:
            answers = [(row, finding) for row, finding in fitting.answers if row.source == name]
            kappa = cohen_kappa_score(
                [row.labels["human"] for row, _ in answers],
                [fitting.by_fold[fold_of(row.case)].decide(f)[0] for row, f in answers],
            )
            print(f"{judge:8}{name:10} out-of-fold kappa {kappa:.3f} on {len(answers)} rows")
    options.out.write_text(json.dumps(weights, indent=2) + "\n", encoding="utf-8")
    print(f"Wrote {options.out}")


if __name__ == "__main__":
    main()
