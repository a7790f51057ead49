"""Chooses the features of each grader's heads, fits them and prints the ablation.

Run from the checkout: python -m calibration.fit DATA
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from calibration.fitting import Fitting
from judgekit.judges.local.heads import HEADS_FILE

JUDGES = ("lexical", "local", "multilingual")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled sets")
    parser.add_argument("--judge", action="append", choices=JUDGES, help="default: all")
    options = parser.parse_args()
    stored = json.loads(HEADS_FILE.read_text(encoding="utf-8"))
    for judge in options.judge or JUDGES:
        fitting, features = Fitting(options.data, judge), {}
        for name, regression in fitting.regressions.items():
            # These two heads decide nothing. They say how often people agree with each kind.
            is_a_table = name == "exact" or (name, judge) == ("refusal", "lexical")
            # English rows cannot show what the overlap of letters is worth in other languages.
            keeps_all = is_a_table or (name, judge) == ("claim", "multilingual")
            gains = (
                regression.ablation(regression.names) if keeps_all else regression.useful_features()
            )
            kept = features[name] = sorted(gains, key=lambda feature: -gains[feature])
            print(f"\n{judge}, {name}: held-out log loss {regression.held_out_loss(kept):.4f}")
            print("  Rise without each:", ", ".join(f"{each} {gains[each]:.4f}" for each in kept))
            print("  Dropped:", ", ".join(sorted(set(regression.names) - set(kept))) or "none")
            print(f"  Sharpness: {regression.sharpness(kept):.2f}", flush=True)
        stored[judge] = {name: asdict(head) for name, head in fitting.heads(features).items()}
    HEADS_FILE.write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
