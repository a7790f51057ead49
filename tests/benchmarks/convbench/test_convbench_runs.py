import json
import re
import shutil
from pathlib import Path

import openpyxl
import pytest

import judgekit
from judgekit.benchmarks.convbench.data import read_conversations
from judgekit.core.errors import UsageError
from judgekit.core.types import Verdict
from tests.support.provider import Status, grade

THREE = ["normal", "perfect-perception", "perfect-reasoning"]
NAMES = ["R1", "R2", "S1", "S2", "S3", "S0"]
WHOLE = "the conversation as a whole"


def run(model, judge, data="sample", **options):
    return judgekit.bench("convbench", data=data, model=model.model, judge=judge.model, **options)


def values(result, names, ending=""):
    return [result.metrics[name + ending].value for name in names]


@pytest.mark.parametrize("setting", ["normal", "single-turn"])
def test_no_reference_leaks_to_the_model(model, steady_judge, sample, setting):
    run(model, steady_judge(), setting=setting)

    sent = "\n".join(call.text for call in model.calls)
    for row in read_conversations(sample / "ConvBench.xlsx"):
        assert all(question in sent for question in row.questions)
        assert not any(secret in sent for secret in (*row.references, row.caption, row.demands))


def test_a_plain_run_is_the_normal_setting_in_both_orders(model, steady_judge):
    judge = steady_judge()

    result = run(model, judge, system_prompt="Be brief.")

    assert (result.n, result.failed, len(model.calls), len(judge.calls)) == (4, 0, 12, 32)
    assert values(result, NAMES) == values(result, NAMES, "_upstream") == pytest.approx([100] * 6)
    assert result.metrics["R1"].ci[0] < 60 and not result.to_dict()["partial"]
    last = next(call for call in model.calls if "two-line poem" in call.text)
    assert [m["role"] for m in last.messages] == ["system", *["user", "assistant"] * 2, "user"]
    assert last.messages[2]["content"].startswith("MINE") and len(last.images) == 1


def test_what_the_judge_is_shown(model, steady_judge):
    judge = steady_judge()

    run(model, judge, limit=1, positions="paper")

    prompts = [call.text for call in judge.calls]
    assert all("Nobody is aboard" in text and "<reference" not in text for text in prompts)
    assert all("<response_a_3>\nMINE" in text for text in prompts)
    assert ["turn 3 only" in text for text in prompts] == ["lack of wind" in t for t in prompts]
    assert [WHOLE in text for text in prompts] == ["<finding_on_turn_3>" in t for t in prompts]
    assert len(prompts) == 4 and not any(call.images for call in judge.calls)


def test_the_judges_own_ablations(model, steady_judge):
    judge = steady_judge()

    run(model, judge, limit=1, focus_points=False, turn_judgements=False)

    assert not any("lack of wind" in c.text or "<finding" in c.text for c in judge.calls)


def test_ablations_supply_references_and_single_turn_supplies_nothing(model, steady_judge):
    def chats(setting, **options):
        model.calls.clear()
        run(model, steady_judge(), setting=setting, limit=1, cache=False, **options)
        return [
            (
                [m["content"][:8] for m in call.messages if m["role"] == "assistant"],
                len(call.images),
            )
            for call in model.calls
        ]

    assert [said[:1] for said, _ in chats("perfect-perception")] == [["A red bo"]] * 2
    assert chats("perfect-reasoning", image_turns="every") == [(["A red bo", "Probably"], 3)]
    assert chats("single-turn") == [([], 1)] * 3


def test_a_judge_that_always_picks_the_first(model, provider):
    judge = provider(grade("a"))

    both = run(model, judge, limit=3)
    once = run(model, judge, limit=3, positions="paper")

    assert values(both, NAMES) == [50] * 6
    assert values(both, ["position_consistency", "first_position_rate"]) == [0, 1]
    third = pytest.approx([100 / 3] * 6)
    assert values(both, NAMES, "_upstream") == third and values(once, NAMES) == third
    assert len(judge.calls) == 24  # The paper's order was among the two.


def test_ties_and_failures_are_losses_only_by_upstreams_rule(model, steady_judge):
    def outcome(prompt):
        if "bar chart" in prompt and "turn 2 only" in prompt:
            return Status(400)
        return "tie" if "traffic light" in prompt else "won"

    result = run(model, steady_judge(outcome))

    assert (result.n, result.failed) == (4, 1)
    assert values(result, ["S1", "S2", "S0"]) == pytest.approx([87.5, 250 / 3, 250 / 3])
    assert values(result, ["S1", "S2", "S0"], "_upstream") == [75, 50, 50]


def test_an_outage_gives_no_figure_at_all(model, provider):
    result = run(model, provider("Hard to say."), limit=1)

    assert result.failed == 1
    assert all(figure.value is None for figure in result.metrics.values())


def test_a_failed_answer_is_retried_alone(provider, steady_judge):
    model = provider({"slogan": [Status(400), "MINE"], "": "MINE"})
    judge = steady_judge()

    first, second = run(model, judge), run(model, judge)

    assert (first.failed, first.metrics["S1"].n, second.failed, len(model.calls)) == (1, 3, 0, 13)


def test_each_gain_is_over_the_setting_before(model, provider):
    def rating(call):
        return grade({3: 2, 2: 5, 1: 9}[call.text.count("MINE")])

    result = run(model, provider(rating), grading="direct", setting=THREE)

    assert (result.n, values(result, NAMES)) == (12, pytest.approx([2] * 6))
    assert values(result, ["S2", "S3", "S0"], "_perfect_perception_gain") == [3] * 3
    assert values(result, ["S3", "S0"], "_perfect_reasoning_gain") == [4] * 2
    assert "S1_perfect_perception" not in result.metrics and "S1_upstream" not in result.metrics


@pytest.mark.parametrize("told", ["neutral", "reference"])
def test_what_the_overall_judge_is_told_of_a_supplied_turn(model, steady_judge, told):
    judge = steady_judge()

    result = run(model, judge, setting="perfect-perception", supplied_verdict=told, limit=2)

    for text in (call.text for call in judge.calls if WHOLE in call.text):
        rival = "B" if "<response_a_3>\nMINE" in text else "A"
        finding = f"Response {rival} is better." if told == "reference" else "This turn's answer"
        assert f"<finding_on_turn_1>\n{finding}" in text
    upstream = result.metrics["S0_perfect_perception_upstream"].value
    assert (len(judge.calls), upstream) == (12, 100 if told == "reference" else None)


def test_scores_by_trimmed_category(model, steady_judge):
    result = run(model, steady_judge(lambda text: "lost" if "traffic light" in text else "won"))

    found = result.to_dict()["by_category"]
    description = found["S1"]["Image Description"]
    assert (description["value"], description["n"]) == (50, 2)
    assert found["S0"]["Counting"]["value"] == 100


@pytest.mark.slow
def test_the_papers_win_counts_give_its_row(sample, jsonl):
    book = openpyxl.load_workbook(sample / "ConvBench.xlsx")
    first = [cell.value for cell in book.active[2]]
    for number in range(5, 578):
        book.active.append([number, *first[1:]])
    book.save(sample / "ConvBench.xlsx")
    shutil.rmtree(sample / "ConvBenchEval")

    class Counted:
        fingerprint = "counted"

        def check(self, rubric):
            pass

        async def grade(self, rubric, case):
            wins = {1: 222, 2: 227, 3: 217, None: 234}[case.extra.get("turn")]
            model_is_a = case.turns[0].answer_a == "x"
            return Verdict(label="a" if (int(case.id) <= wins) == model_is_a else "b")

    answers = jsonl([{"id": n, "prediction": ["x"] * 3} for n in range(1, 578)])
    result = judgekit.bench(
        "convbench", data=sample, predictions=answers, judge=Counted(), positions="paper"
    )

    for ending in ("", "_upstream"):
        row = [round(value, 2) for value in values(result, NAMES, ending)]
        assert row == [39.51, 38.47, 38.47, 39.34, 37.61, 40.55]
    assert result.report.html().count("<details") == 300


def test_a_run_gains_settings_and_gradings_without_new_answers(model, steady_judge, provider):
    options = {"run": "run", "cache": False}

    run(model, steady_judge(), **options)
    run(model, steady_judge(), setting=THREE, **options)
    direct = run(model, provider(grade(7)), setting=THREE, grading="direct", **options)

    assert (len(model.calls), direct.metrics["R1"].value) == (4 * 6, pytest.approx(7))
    with pytest.raises(UsageError, match="image_turns"):
        run(model, steady_judge(), image_turns="every", **options)


def test_the_report_and_the_rows_need_no_data(model, steady_judge, sample, cli, tmp_path):
    judge = steady_judge()
    first = run(model, judge, data=sample, run="run", positions="paper")
    shutil.rmtree(sample)

    rebuilt = cli("report", "run", "--json", "--report", "page.html", "--out", "rows.jsonl")

    assert rebuilt.json["metrics"] == first.to_dict()["metrics"]
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("<img data-picture") == 4
    rows = list(map(json.loads, (tmp_path / "rows.jsonl").read_text().splitlines()))
    assert [(row["id"], row["label"]) for row in rows] == [(n, "a") for n in "1234"]
    assert rows[1]["reason"].startswith("(The judge's B is the model.)")
    rubric = ["--rubric", "conveval-pairwise"]
    assert (
        cli("compare", "rows.jsonl", *rubric, "--judge", judge.model, "--json").json["win_rate"]
        == 1
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "gpt-3.5-turbo", "--judge", "gpt-4o"], "cannot see"),
        (["--model", "gpt-4o", "--judge", "lexical"], "Name an LLM"),
        (["--model", "gpt-4o"], "--judge"),
        (["--model", "gpt-4o", "--judge", "gpt-4o", "--setting", "best"], "single-turn"),
    ],
)
def test_refused_up_front(cli, flags, message):
    outcome = cli("bench", "convbench", "--data", "sample", "--dry-run", *flags)

    assert outcome.status == 2 and message in outcome.stderr


@pytest.mark.server
def test_a_real_model_sees_the_pictures(llama_vision, provider):
    result = judgekit.bench(
        "convbench",
        data="sample",
        model=llama_vision,
        judge=provider(grade("tie")).model,
        limit=2,
        image_side=256,
        model_max_tokens=32,
        timeout=900,
        concurrency=1,
    )

    assert (result.n, result.failed) == (2, 0)
    rows = map(json.loads, result.save("rows.jsonl").read_text(encoding="utf-8").splitlines())
    # It was asked only to describe the picture.
    assert "boat" in next(rows)["answer_a"][0].lower()


def test_a_run_stored_in_format_1_still_opens(cli):
    stored = Path(__file__).with_name("run-format-1")

    outcome = cli("report", stored, "--json", "--report", "page.html", "--out", "rows.jsonl")

    names = ("S1", "S1_upstream", "S3_perfect_perception_gain")
    assert [outcome.json["metrics"][name]["value"] for name in names] == [50, 100, 0]


def test_thinking_aloud_reaches_neither_the_judge_nor_the_history(provider, steady_judge):
    model = provider(lambda call: "<think>Musing.</think>\nMINE, with a <reasoning> tag.")
    judge = steady_judge()

    assert run(model, judge, limit=1).failed == 0

    assert not any("Musing" in call.text for call in (*model.calls, *judge.calls))
    assert "MINE, with a <reasoning> tag." in model.calls[-1].text


def test_the_paper_recipe_forces_a_choice(model, provider, cli):
    def last_choice(call):
        return grade(call.schema["properties"]["label"]["enum"][-1])

    judge = provider(last_choice)
    options = {"setting": "normal", "run": "run", "recipe": "paper"}

    forced = run(model, judge, **options)
    assert not any("tie" in re.findall(r"\w+", call.text) for call in judge.calls)
    offered = run(model, judge, **options, ties=True)

    # The sample's positions are balanced, so a judge that reads nothing wins half for the model.
    assert forced.metrics["R1_upstream"].value == forced.metrics["R1"].value == 50
    assert offered.metrics["R1_upstream"].value == 0 and len(model.calls) == 12
    assert "ties=False" in repr(offered) and "ties=False" not in repr(forced)


def test_a_forced_choice_that_flips_with_the_order_is_half_a_win(model, provider, cli):
    result = run(model, provider(grade("a")), ties=False, run="run")

    assert (result.failed, result.metrics["R1"].value) == (0, 50)
    assert cli("diff", "run", "run", "--json").json["n"] == 4
