"""Invented rows of the size that users grade: 300 words in all."""

import json
import random
from pathlib import Path

WORDS = {"question": 30, "prediction": 170, "reference": 100}
_VOCABULARY = """
    the a of to and in is that it for on with as at by from we you your order parcel account refund
    delivery warehouse invoice payment customer within working days after before because however
    returned received confirmed changed cancelled available possible usually please café 14 30 2.50
""".split()  # noqa: SIM905


def write_rows(path: Path, count: int, seed: int = 0) -> Path:
    rng = random.Random(seed)

    def text(length: int) -> str:
        sentences = (" ".join(rng.choices(_VOCABULARY, k=10)) for _ in range(length // 10))
        return " ".join(f"{sentence.capitalize()}." for sentence in sentences)

    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            row = {"id": number} | {field: text(length) for field, length in WORDS.items()}
            print(json.dumps(row, ensure_ascii=False), file=file)
    return path
