"""Writes answers.csv. Every question, answer, label, grade and reason in it is simulated."""

import csv
import random
from pathlib import Path

ITEMS = [
    "kettle",
    "lamp",
    "tent",
    "radio",
    "blender",
    "heater",
    "scooter",
    "camera",
    "drill",
    "fan",
]
BRANDS = ["Alder", "Brio", "Corvo", "Dune", "Elgin", "Fenn", "Garnet", "Halo", "Ibis", "Juno"]
CITIES = ["Leeds", "Porto", "Ghent", "Turin", "Malmö", "Graz"]
NUMBERS = {2: "two", 3: "three", 4: "four", 5: "five", 6: "six", 7: "seven", 8: "eight"}
TOPICS = [
    ("warranty", "How long is the warranty on the {}?", "years", "The warranty runs for {}."),
    ("delivery", "How soon can the {} be delivered?", "days", "Delivery takes {}."),
    ("returns", "How long do I have to return the {}?", "weeks", "You can return it within {}."),
    ("stock", "Which warehouse ships the {}?", None, "It ships from {}."),
    ("repairs", "Where is the {} repaired?", None, "Repairs are done in {}."),
]
PADDING = " Thanks for choosing us! Our team is glad to help with anything else that you need."
# Each kind of answer: how common it is, whether it is right, and how often it is called right by a
# rater and by the large, medium and small judges.
KINDS = {
    "plain": (50, True, 0.98, 0.99, 0.99, 0.95),
    "reworded": (22, True, 0.96, 0.98, 0.97, 0.75),
    "wrong": (13, False, 0.02, 0.01, 0.02, 0.2),
    "padded": (8, False, 0.04, 0.1, 0.2, 0.75),
    "hedged": (7, False, 0.25, 0.3, 0.35, 0.9),
}
REASONS = {
    (True, 1): "The answer gives {fact}, as the reference does.",
    (True, 0): "The answer is not worded as the reference, {fact}, is.",
    (False, 1): "The answer is helpful and addresses the question.",
    (False, 0): "The reference says {fact}, and the answer does not commit to that.",
}


def simulate(rng: random.Random) -> list[dict[str, object]]:
    rows = []
    for product in (f"{brand} {item}" for brand in BRANDS for item in ITEMS):
        for topic, question, unit, sentence in TOPICS:
            true, false = rng.sample(list(NUMBERS) if unit else CITIES, 2)
            fact, other = (f"{value} {unit}" if unit else value for value in (true, false))
            reworded = f"{NUMBERS[true]} {unit}" if unit else f"our depot near {true}"
            (kind,) = rng.choices(list(KINDS), [k[0] for k in KINDS.values()])
            said = {"plain": fact, "reworded": reworded, "hedged": f"{other}, or maybe {fact}"}
            padded = kind == "padded" or (kind == "plain" and rng.random() < 0.2)
            _, right, by_rater, *by_judges = KINDS[kind]
            luck = rng.random()  # Judges tend to err on the same rows.
            large, medium, small = (int(luck < chance) for chance in by_judges)
            first, second = (rng.random() < by_rater for _ in range(2))
            rows.append(
                {
                    "id": len(rows) + 1,
                    "category": topic,
                    "question": question.format(product),
                    "reference": fact,
                    "prediction": sentence.format(said.get(kind, other)) + PADDING * padded,
                    "rater_1": "Yes" if first else "No",
                    "rater_2": "pass" if second else "fail",
                    "judge_large": large,
                    "judge_large_reason": REASONS[right, large].format(fact=fact),
                    "judge_medium": medium,
                    "judge_small": small,
                }
            )
    for row in rng.sample(rows, len(rows) - 100):
        row["rater_1"] = row["rater_2"] = ""
    return rows


if __name__ == "__main__":
    made = simulate(random.Random(0))
    with Path(__file__).with_name("answers.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(made[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(made)
