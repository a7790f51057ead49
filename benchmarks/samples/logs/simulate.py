"""Writes v1.jsonl, v2.jsonl and v3.jsonl. Every chat, passage and label in them is simulated."""

import json
import random
from pathlib import Path
from typing import Any, NamedTuple


class Topic(NamedTuple):
    """Each text has {product}, and {0} and {1} for the two facts."""

    name: str
    question: str
    passage: str
    claims: tuple[str, str]
    values: tuple[tuple[str, ...], tuple[str, ...]]
    invention: str


PRODUCTS = [
    *("Alder kettle", "Brio lamp", "Corvo tent", "Dune radio", "Elgin blender"),
    *("Fenn heater", "Garnet scooter", "Halo camera", "Ibis drill", "Juno fan"),
    *("Kite toaster", "Lark speaker", "Mica iron", "Nori grill", "Opal scale"),
    *("Pike torch", "Quill printer", "Reed mixer", "Sable clock", "Tarn stove"),
]
CITIES = ("Leeds", "Porto", "Ghent", "Turin", "Graz")
TOPICS = [
    Topic(
        "returns",
        "Can I send the {product} back?",
        "Returns. An unused {product} can be sent back within {0} of delivery. "
        "The refund is paid within {1}.",
        ("You have {0} from delivery to return it unused.", "Your refund follows within {1}."),
        (("14 days", "30 days", "60 days"), ("3 days", "5 days", "10 days")),
        "We also pay for the return postage.",
    ),
    Topic(
        "warranty",
        "What warranty does the {product} have?",
        "Warranty. The {product} is covered for {0}. Repairs are carried out in {1}.",
        ("The {product} has a warranty of {0}.", "Our workshop for repairs is in {1}."),
        (("2 years", "3 years", "5 years"), CITIES),
        "Accidental damage is covered as well.",
    ),
    Topic(
        "delivery",
        "When would the {product} arrive?",
        "Delivery. The {product} arrives in {0} by standard post. Postage costs {1}.",
        ("Standard delivery takes {0}.", "You pay {1} for postage."),
        (("2 days", "4 days", "7 days"), ("3 euros", "6 euros", "9 euros")),
        "A courier can bring it on the same day.",
    ),
    Topic(
        "price",
        "How much is the {product}?",
        "Prices. The {product} costs {0}, including tax. Members get a discount of {1}.",
        ("It is {0}, with tax included.", "As a member you would save {1}."),
        (("25 euros", "40 euros", "85 euros"), ("5%", "10%", "15%")),
        "You can also pay in monthly instalments.",
    ),
    Topic(
        "stock",
        "Is the {product} in stock?",
        "Stock. The {product} is in stock in {0}. It is sent from the warehouse in {1}.",
        ("Yes, we have it in {0}.", "It ships from our {1} warehouse."),
        (("black", "green", "white"), CITIES),
        "A limited edition comes out next month.",
    ),
    Topic(
        "details",
        "Tell me about the {product}.",
        "Details. The {product} weighs {0}. Its case is made of {1}.",
        ("The {product} weighs {0}.", "It has a case of {1}."),
        (("2 kg", "3 kg", "6 kg"), ("steel", "aluminium", "recycled plastic")),
        "It won a design award last year.",
    ),
]
VERSIONS = {"v1": (0.36, 100), "v2": (0.12, 40), "v3": (0.16, 40)}
"""How often each says something that the passages do not, and how many of its rows are labelled."""
DECLINES, SLIPS = 0.05, 0.02


def chat(topic: Topic, product: str, faults: float, rng: random.Random) -> dict[str, Any]:
    shop = random.Random(f"{topic.name} {product}")
    facts = [shop.choice(values) for values in topic.values]
    other = shop.choice([each for each in TOPICS if each != topic])
    passages = [
        topic.passage.format(*facts, product=product),
        other.passage.format(*map(shop.choice, other.values), product=product),
    ]
    said, extra, luck = list(facts), [], rng.random()
    if luck < faults / 2:
        extra.append(topic.invention)
    elif luck < faults:
        at = rng.randrange(2)
        said[at] = rng.choice([value for value in topic.values[at] if value != facts[at]])
    answer = " ".join([*(claim.format(*said, product=product) for claim in topic.claims), *extra])
    if luck > 1 - DECLINES:
        answer = "Sorry, I don't have that information."
    opening = [("user", f"Do you sell the {product}?"), ("assistant", "We do. How can I help?")]
    turns = [("user", topic.question.format(product=product)), ("assistant", answer)]
    return {
        "messages": [
            {"role": role, "content": text}
            for role, text in opening * (shop.random() < 0.2) + turns
        ],
        "passages": passages,
        "topic": topic.name,
        "rater_1": "pass" if (luck >= faults) != (rng.random() < SLIPS) else "fail",
        "old_judge": round(min(rng.gauss(0.62 if luck < faults else 0.88, 0.07), 1), 2),
    }


if __name__ == "__main__":
    for version, (faults, labelled) in VERSIONS.items():
        rng = random.Random(version)
        chats = [chat(topic, product, faults, rng) for product in PRODUCTS for topic in TOPICS]
        for row in rng.sample(chats, len(chats) - labelled):
            row["rater_1"] = None
        rows = ({"id": n, "system": version, **row} for n, row in enumerate(chats, 1))
        text = "".join(f"{json.dumps(row)}\n" for row in rows)
        Path(__file__).with_name(f"{version}.jsonl").write_text(text, encoding="utf-8")
