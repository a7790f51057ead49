"""Where failures gather: what is searched, and how often a slice is rightly or wrongly found."""

import random

import numpy as np
import pytest
from scipy.stats import hypergeom

import judgekit
from judgekit.stats.slices import SliceTest


def simulated(seed, base, factor, *, size=1000, rows_in_a_group=1):
    """Five columns of 2 to 20 values. `region` r0 is a fifth of the rows, and may fail more."""
    rng, rows = random.Random(seed), []
    for number in range(size):
        if number % rows_in_a_group == 0:
            shared = {"region": f"r{rng.randrange(5)}", "shop": f"s{rng.randrange(20)}"}
            shared |= {"plan": rng.choice("ab"), "conversation_id": number}
            luck = rng.choice([0.1, 1.9]) if rows_in_a_group > 1 else 1
        chance = base * luck * (factor if shared["region"] == "r0" else 1)
        own = {"channel": f"c{rng.randrange(4)}", "tokens": rng.randrange(2000)}
        rows.append(shared | own | {"score": int(rng.random() >= chance)})
    return rows


def names_found(rows, **options):
    return [each.name for each in judgekit.triage(rows, embeddings=False, **options).slices]


def test_the_p_value_is_fishers_mid_p():
    rng = np.random.default_rng(0)
    for size in rng.integers(10, 3000, 40):
        failed, inside = rng.random(size) < rng.random(), np.arange(size) < rng.integers(1, size)
        law = hypergeom(size, failed.sum(), inside.sum())
        seen = (failed & inside).sum()

        found = SliceTest(failed, np.arange(size)).p_value(inside)

        assert found == pytest.approx(law.sf(seen) + law.pmf(seen) / 2, abs=1e-9)


def test_a_slice_has_its_rate_beside_the_rest_and_its_twin_is_shown_once(cli, jsonl):
    rows = [row | {"depot": row["region"].upper() + "!"} for row in simulated(0, 0.2, 3)]
    rows += [{"region": "r1", "score": None}] * 50

    done = cli("triage", jsonl(rows), "--json")

    (found,) = done.json["slices"]
    inside = [1 - row["score"] for row in rows[:1000] if row["region"] == "r0"]
    assert (found["column"], found["value"], found["same_as"]) == ("region", "r0", ["depot: R0!"])
    assert found["rate"]["value"] == pytest.approx(np.mean(inside))
    assert found["rest"]["n"] == 1000 - len(inside)
    assert found["gain"]["value"] == pytest.approx(sum(inside) / 1000)
    assert (done.status, done.json["judge_failed"]) == (0, 50)


def test_crashes_have_their_own_slices_and_a_few_wordings_their_groups():
    rows = simulated(1, 0.2, 1)
    for number, row in enumerate(rows):
        row |= {"prediction": "Hello.", "reason": ["Too late.", "Rude.", "Rude."][number % 3]}
        if row["channel"] == "c0" and number % 2:
            row |= {"prediction": None, "score": None, "error": "TimeoutError"}

    found = judgekit.triage(rows, embeddings=False).to_dict()

    assert [(each["column"], each["value"]) for each in found["crashes"]] == [("channel", "c0")]
    assert found["slices"] == []
    assert [each["description"] for each in found["groups"].values()] == ["Rude.", "Too late."]


def test_good_grades_are_no_failures_although_their_scale_is_not_stated(cli, jsonl):
    done = cli("triage", jsonl([{"score": 4}, {"score": 5}]), "--pass-mark", "4", "--json")

    assert done.json["failures"] == 0
    assert "from 1 to 5" in done.stderr


def test_it_asks_for_a_pass_mark_where_the_scale_would_be_a_guess(cli, jsonl):
    done = cli("triage", jsonl([{"score": 4}, {"score": 5}]))

    assert done.status == 2
    assert "--pass-mark" in done.stderr


def test_it_says_so_if_there_is_no_slice_or_no_failure(cli, jsonl):
    assert "none fails more often" in cli("triage", jsonl(simulated(1, 0.2, 1))).stdout
    assert "None of 9 graded rows failed" in cli("triage", jsonl([{"score": 1}] * 9)).stdout


def test_tags_metadata_lengths_and_tools_are_searched_and_labels_are_not():
    rng, rows = random.Random(0), []
    for number in range(800):
        is_vip, is_app, is_long, refunds = (rng.random() < 0.25 for _ in range(4))
        passed = int(not (is_vip or is_app or is_long or refunds))
        call = {"id": "1", "function": {"name": "refund" if refunds else "find", "arguments": "{}"}}
        messages = [
            {"role": "user", "content": f"Question {number:03}"},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "Done."},
            {"role": "assistant", "content": "x" * (900 if is_long else rng.randrange(1, 90))},
        ]
        described = {
            "tags": ["new", *["vip"] * is_vip],
            "meta": {"via": "app" if is_app else "web"},
        }
        outcomes = {"score": passed, "human": passed, "judge_gpt": passed, "is_correct": passed}
        rows.append({"messages": messages} | described | outcomes)

    found = [name.split(": ") for name in names_found(rows, judge_column="score")]

    assert sorted(column for column, _ in found) == [
        *("answer's length in characters", "meta.via", "tags", "tool called")
    ]
    assert {"vip", "app", "refund"} < {value for _, value in found}


@pytest.mark.parametrize(
    ("options", "failures"),
    [
        ({}, 3),
        ({"pass_mark": 5}, 5),
        ({"lower": "score"}, 3),
        ({"lower": "score", "pass_mark": 0}, 5),
    ],
)
def test_which_grades_are_failures(options, failures):
    divisor = 1 if "pass_mark" in options else 5  # With no mark, the scale must be 0 to 1.
    found = judgekit.triage([{"score": grade / divisor} for grade in range(6)], **options)

    assert found.to_dict()["failures"] == failures


@pytest.mark.slow
@pytest.mark.parametrize(
    ("base", "factor", "rows_in_a_group", "least", "most"),
    [(0.2, 2, 1, 0.9, 1), (0.2, 1, 1, 0, 0.07), (0.2, 1, 10, 0, 0.07)],
)
def test_a_real_slice_is_found_and_false_ones_are_rare(base, factor, rows_in_a_group, least, most):
    found = [
        names_found(simulated(seed, base, factor, rows_in_a_group=rows_in_a_group))
        for seed in range(200)
    ]

    rate = np.mean([("region: r0" in names) if factor > 1 else bool(names) for names in found])
    print(f"found in {rate:.1%} of the trials")
    assert least <= rate <= most


@pytest.mark.model
def test_topics_and_groups_of_reasons_need_no_key():
    rng, rows = random.Random(0), []
    topics = {
        "When will my {} be delivered to Oslo?": "It gives the wrong delivery date, {} days late.",
        "How do I reset the password for my {} account?": "It rudely insults them {} times.",
        "Can I have a refund for the broken {}?": "",
    }
    things = [f"{a} {b}" for a in ("red", "old", "new", "big") for b in ("bike", "lamp", "desk")]
    for number in range(240):
        question, reason = list(topics.items())[number % 3]
        score = int(rng.random() > (0.8, 0.2, 0)[number % 3])
        asked = f"{question.format(rng.choice(things))} Order {number}."
        rows.append({"question": asked, "score": score, "reason": reason.format(number)})

    found = judgekit.triage(rows)

    names = [name for each in found.slices for name in (each.name, *each.same_as)]
    (topic,) = [name for name in names if name.startswith("topic")]
    assert "delivered" in topic or "oslo" in topic
    assert [{row % 3 for row in group.rows} for group in found.groups.values()] == [{0}, {1}]
    assert "not named modes" in " ".join(repr(found).split())
