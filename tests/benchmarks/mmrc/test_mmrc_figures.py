import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit.benchmarks.mmrc.metrics import image_scores, item_scores, named_images

CODES = ["IE", "CR", "IU", "IM", "MR", "AR"]


def test_overall_is_the_unweighted_mean_of_the_abilities(echo_run, conversation):
    questions = [("IE", "5a"), ("IE", "5b"), ("IE", "5c"), *((code, "2") for code in CODES[1:])]

    result = echo_run([conversation("c", *questions)])

    assert (result.n, result.failed) == (8, 0)
    assert result.metrics["overall"].value == pytest.approx(2.5)  # Pooled, it would be 3.125.


@pytest.mark.parametrize(
    ("means", "overall"),
    [
        ((4.35, 4.38, 4.28, 4.12, 4.31, 3.06), 4.0833),
        ((4.08, 3.94, 2.98, 3.47, 3.65, 3.78), 3.65),
        ((3.23, 3.85, 2.77, 2.18, 4.01, 2.08), 3.02),
        ((4.12, 4.04, 3.98, 3.89, 3.88, 3.21), 3.8533),
    ],
)
def test_the_papers_means_give_its_overall_scores(echo_run, conversation, means, overall):
    from judgekit.core.types import Verdict

    class Exact:
        fingerprint = "exact"

        def check(self, rubric):
            pass

        async def grade(self, rubric, case):
            return Verdict(float(case.prediction))

    data = [conversation("c", *zip(CODES, map(str, means), strict=True))]

    assert echo_run(data, judge=Exact()).metrics["overall"].value == pytest.approx(
        overall, abs=5e-5
    )


def test_without_an_ability_there_is_no_overall_score(echo_run, conversation):
    questions = [(code, "4") for code in CODES[:4]] + [("MR", "ungradable")]

    result = echo_run([conversation("c", *questions)])

    assert result.failed == 1
    assert result.metrics["overall"].value is None
    assert "MR, AR" in result.metrics["overall"].why


def test_intervals_are_clustered_by_conversation(echo_run, conversation):
    def width(per_conversation):
        grades = [("MR", f"{5 * (n >= 20)} {n}") for n in range(40)]
        starts = range(0, 40, per_conversation)
        data = [conversation(f"c{n}", *grades[n : n + per_conversation]) for n in starts]
        low, high = echo_run(data).metrics["MR"].ci
        return high - low

    assert width(10) > 2 * width(1)


def test_refusal_and_false_refusal(echo_run, conversation):
    unanswerable = [("AR", "5. I don't know.")] * 3 + [("AR", "0 euros.")]
    others = [("MR", "0. I don't know.")] + [("MR", "5 apples.")] * 9

    metrics = echo_run([conversation("c", *unanswerable, *others)]).metrics

    assert (metrics["refusal"].value, metrics["false_refusal"].value) == (0.75, 0.1)


def test_breakdowns_by_length_updates_and_modality(echo_run, conversation):
    data = [conversation(f"c{n}", ("MR", str(n % 5)), turns=n) for n in (5, 6, 17, 22)]
    changes = [("IU", str(4 - n), {"update_count": n}) for n in (0, 2)]
    data.append(conversation("d", *changes, ("IM", "5"), turns=2))

    found = echo_run(data).to_dict()

    def means(figures):
        return {name: figure["value"] for name, figure in figures.items()}

    assert means(found["by_length"]["MR"]) == {"4–5": 0, "6–9": 1, "17–19": 2, "20–22": 2}
    assert means(found["by_updates"]) == {"0": 4, "2": 2}
    assert means(found["by_modality"])["image_questions"] == 5
    assert means(found["by_modality"])["text_questions"] == pytest.approx(11 / 6)


def test_wrong_answers_are_sorted_into_patterns(echo_run, conversation, exported):
    questions = {
        ("MR", "2"): "memory_degradation",
        ("IU", "0. I don't remember."): "memory_degradation",
        ("IU", "0"): "poor_updating",
        ("CR", "1"): "error_propagation",
        ("AR", "0"): "reluctance_to_refuse",
        ("CR", "3"): None,
    }

    result = echo_run([conversation("c", *questions)])

    assert [row["failure_pattern"] for row in exported(result).values()] == [*questions.values()]
    memory = result.to_dict()["failure_patterns"]["memory_degradation"]
    assert (memory["count"], memory["value"]) == (2, 0.4)


def test_set_measures_reach_the_metrics(echo_run, conversation):
    question = ("IE", "1. a\n2. b\n3. x", {"items": ["a", "b", "c", "d"]})

    metrics = echo_run([conversation("c", question)]).metrics

    scores = [metrics[f"item_{name}"].value for name in ("precision", "recall", "f1")]
    assert scores == pytest.approx([0.666667, 0.5, 0.571429], abs=1e-6)
    assert metrics["image_f1"].value is None


@pytest.mark.parametrize(
    ("answer", "items", "precision", "recall"),
    [
        ("a, b, x", "a|b|c|d", 2 / 3, 0.5),
        ("Sure! Based on our chat, you mentioned figs and plums. Need more?", "figs|plums", 1, 1),
        ("The fruits that came up are: a fig, cherries and kiwis.", "figs|cherry", 2 / 3, 1),
        ("Here:\n- **Figs**: sweet, soft and ripe\n- Kiwis (green, sour)", "figs|plums", 0.5, 0.5),
        ("- Figs, very sweet\n- Plums, a bit tart", "figs|plums", 1, 1),
        ("1. Figs. Sweet, soft and ripe.\n2. Kiwis, green and sour", "figs|plums", 0.5, 0.5),
        ("- Figs\n  - sweet\n- Plums\n  - tart\n- Kiwis", "figs|plums", 2 / 3, 1),
        ("- Fruit\n  - Figs\n  - Kiwis", "figs", 1 / 3, 1),
        ("Figs, very sweet; plums, a bit tart; and kiwis, green.", "figs|plums", 2 / 3, 1),
        ("Figs, very sweet. Plums, a bit tart.", "figs|plums", 1, 1),
        ("Figs, sweet\nPlums, tart", "figs|plums", 1, 1),
        ("Figs, which you love, and plums, your favourite.", "figs|plums", 1, 1),
        ("Figs, from the market, kiwis, and plums, for jam", "figs|plums", 2 / 3, 1),
        ("- Figs, kiwis, plums\n- Pears", "figs|plums", 0.5, 1),
        ("- Figs and kiwis\n- Plums", "figs|plums", 2 / 3, 1),
        ("Figs\nKiwis\nPlums", "figs|plums", 2 / 3, 1),
        ("Salt and pepper, and oil", "salt and pepper|oil", 1, 1),
        ("Apple pie", "apple|apple pie", 1, 0.5),
        ("A pineapple", "apple", 0, 0),
        ("One horse, a glass and two boxes", "horses|glasses|box", 1, 1),
        ("C++ and C#", "c++|c#|go", 1, 2 / 3),
        ("苹果、香蕉和梨", "苹果|梨", 2 / 3, 1),
        ("", "figs", 0, 0),
    ],
)
def test_items_are_read_from_an_answer(answer, items, precision, recall):
    assert item_scores(answer, items.split("|"))[:2] == pytest.approx((precision, recall))


@pytest.mark.parametrize(
    ("answer", "pictures", "named"),
    [
        ("Image 2 shows 3 plums.", "1 2 3", "2"),
        ("[Image 1] and picture #3", "1 2 3", "1 3"),
        ("Images 1, 2, and 7", "1 2 3", "1 2 7"),
        ("Photos 2-4", "1 2 3 4", "2 3 4"),
        ("The first and the 3rd picture", "4 5 6", "4 6"),
        ("The first", "1 2", "1"),
        ("1, 3", "1 2 3", "1 3"),
        ("In image 2, 3 dogs are playing.", "1 2 3", "2"),
        ("At first you showed a cat.", "1 2", ""),
        ("It is img_10, not a cat.", "img_1 img_10", "img_10"),
        ("Image B shows a cat.", "a b", "b"),
        ("Image 1" + ", " * 80, "1 2", "1"),
        ("Image 2", "img_a img_b", "img_b"),
    ],
)
def test_pictures_are_read_from_an_answer(answer, pictures, named):
    assert named_images(answer, pictures.split()) == set(named.split())


TEXTS = st.text(st.sampled_from("ab 12,-:()\n.*和") | st.characters(), max_size=40)


@given(TEXTS, st.lists(TEXTS.map(str.strip).filter(bool), min_size=1, max_size=4))
def test_set_scores_are_shares_whatever_the_text(answer, wanted):
    for precision, recall, f1 in (
        item_scores(answer, wanted),
        image_scores(answer, wanted, wanted),
    ):
        assert 0 <= min(precision, recall) <= f1 + 1e-9
        assert f1 - 1e-9 <= max(precision, recall) <= 1


def test_thinking_aloud_is_not_part_of_the_answer(echo_run, conversation):
    thought = "<think>Figs or pears? I don't know.</think>\n5: plums"

    result = echo_run([conversation("c", ("IE", thought, {"items": ["figs", "plums"]}))])

    assert [result.metrics[name].value for name in ("IE", "item_recall")] == [5, 0.5]


def test_an_empty_answer_is_left_out_of_the_refusal_rates(echo_run, conversation):
    chat = conversation("c", ("AR", "Cost?"), ("MR", "Name?"))

    result = echo_run([chat], model=lambda _: " ", judge="lexical")

    assert (result.metrics["refusal"].n, result.metrics["false_refusal"].n) == (0, 0)


def test_a_blank_prediction_beside_an_error_is_not_graded(echo_run, conversation, tmp_path):
    sheet = tmp_path / "answers.csv"
    sheet.write_text("ID,Prediction,Error\nc/1,,timeout\nc/2,The reference,\n")
    chat = conversation("c", ("MR", "Name?"), ("MR", "Age?"))

    result = echo_run([chat], model=None, predictions=sheet, judge="lexical")

    assert (result.failed, result.metrics["MR"].value) == (1, 5)


def test_half_a_surrogate_pair_in_an_id_does_not_lose_the_run(echo_run, conversation):
    assert echo_run([conversation("c\ud800", ("MR", "4"))]).metrics["MR"].value == 4
