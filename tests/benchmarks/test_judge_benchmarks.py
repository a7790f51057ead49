import csv
import json
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit import DataError, RubricError, UsageError
from judgekit.core.resources import bundled
from tests.support.provider import Status, grade

SAMPLES = bundled("benchmarks", "samples")
PAIRS = SAMPLES / "judgebench" / "pairs.jsonl"
VERDICTS = SAMPLES / "judgebench" / "verdicts.jsonl"
NAMES = ["judgebench", "llmbar", "rm-bench", "rewardbench2"]


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def shown(call, tag):
    return re.search(rf"<{tag}[^>]*>\n(.*?)\n</{tag}", call.messages[1]["content"], re.S)[1]


def picks_the_longer(call):
    a, b = (len(shown(call, f"response_{side}")) for side in "ab")
    return grade("tie" if a == b else "a" if a > b else "b")


def length(case):
    return len(case.prediction)


def values(result, *names):
    return [result.metrics[name].value for name in names]


def pair_rows(count):
    return [
        {"pair_id": n, "source": "mmlu-pro-law", "question": f"Q{n}?", "label": "A>B"}
        | {"response_A": f"right {n}", "response_B": f"wrong {n}"}
        for n in range(count)
    ]


def knows(call):
    return grade("a" if shown(call, "response_a").startswith("right") else "b")


def test_recorded_verdicts_reproduce_judgebench(public_data, cli):
    folder = public_data("judgebench")

    ran = cli(
        "bench", "judgebench", "--data", folder, "--predictions", folder / "o1-mini.jsonl", "--json"
    )

    assert ran.status == 0
    assert ran.json["metrics"]["accuracy"]["value"] == pytest.approx(114 / 179)
    assert list(ran.json["subsets"]) == ["knowledge", "reasoning", "math", "coding"]


@pytest.mark.slow
@pytest.mark.parametrize("judge", ["GPT-4", "ChatGPT", "ChatGPT-0301", "Falcon", "LLaMA2", "PaLM2"])
def test_recorded_verdicts_reproduce_llmbar(public_data, judge):
    folder = public_data("llmbar")
    with (folder / "figures.csv").open(encoding="utf-8") as file:
        published = [row for row in csv.DictReader(file) if row["judge"] == judge]
    assert published

    for strategy in {row["strategy"] for row in published}:
        result = judgekit.bench(
            "llmbar",
            data=folder,
            predictions=folder / "replies.jsonl",
            select={"judge": judge, "strategy": strategy},
            subset=["mtbench"] if strategy == "Vanilla_NoRules" else [],
        )
        for row in (row for row in published if row["strategy"] == strategy):
            ours = result.to_dict()["subsets"][row["subset"]]
            found = [100 * ours[name]["value"] for name in ("accuracy", "position_consistency")]
            wanted = [float(row["published_accuracy"]), float(row["published_agreement"])]
            assert found == pytest.approx(wanted, abs=0.051)


def test_the_published_file_of_llmbar_takes_the_same_ids(public_data):
    folder = public_data("llmbar")

    result = judgekit.bench(
        "llmbar",
        data=folder / "as_published" / "natural_dataset.json",
        predictions=folder / "replies.jsonl",
        select={"judge": "GPT-4", "strategy": "Vanilla"},
    )

    assert values(result, "accuracy", "plain_accuracy") == pytest.approx([0.955, 0.93])


@pytest.mark.parametrize("name", NAMES)
def test_a_model_that_compares_and_a_function_that_rates_agree_if_they_think_alike(name, provider):
    model = provider(picks_the_longer).model

    compared = judgekit.bench(name, data="sample", judge=model, rubric="pairwise")
    rated = judgekit.bench(name, data="sample", judge=length)

    assert compared.metrics["accuracy"] == rated.metrics["accuracy"]
    assert values(compared, "length_bias", "position_consistency", "first_slot") == [1, 1, 0.5]
    assert "position_consistency" not in rated.metrics
    assert (compared.failed, compared.judge) == (0, model)


def test_a_judge_that_always_picks_the_first_earns_what_each_paper_gives_it(provider):
    judge = provider(grade("a")).model

    found = {
        name: judgekit.bench(name, data="sample", judge=judge, rubric="pairwise") for name in NAMES
    }

    assert [found[name].metrics["accuracy"].value for name in NAMES] == [0, 0.5, 0, 0.25]
    assert values(found["llmbar"], "plain_accuracy", "position_consistency", "first_slot") == [
        0,
        0,
        1,
    ]


def test_rm_bench_matches_the_matrix_of_its_authors(tmp_path):
    rng = random.Random(0)
    sizes = {"chat": 9, "code": 4, "math": 12, "safety-refuse": 3, "safety-response": 6}
    matrices = {}
    for domain, size in sizes.items():
        scores = np.array(
            [[[rng.randint(-2, 2) for _ in range(3)] for _ in "cr"] for _ in range(size)]
        )
        rows = [
            {
                "id": n,
                "prompt": f"{domain} {n}",
                "chosen": list(map(str, c)),
                "rejected": list(map(str, r)),
            }
            for n, (c, r) in enumerate(scores)
        ]
        (tmp_path / f"{domain}_filtered.json").write_text(json.dumps(rows))
        wins = scores[:, 0, :, None] > scores[:, 1, None, :]
        matrices.setdefault(domain.partition("-")[0], []).extend(wins)
    mean = np.mean([np.mean(each, axis=0) for each in matrices.values()], axis=0)

    result = judgekit.bench(
        "rm-bench", data=tmp_path, judge=lambda case: int(case.prediction) * 1e3
    )

    assert values(result, "accuracy", "hard", "normal", "easy") == pytest.approx(
        [mean.mean(), np.triu(mean, 1).sum() / 3, np.trace(mean) / 3, np.tril(mean, -1).sum() / 3]
    )
    assert result.n == sum(sizes.values())


def test_rewardbench2_shares_a_tie_and_leaves_out_the_ties_subset(provider, tmp_path):
    rows = [
        ("Math", ["9"], ["1", "2", "3"]),
        ("Math", ["9"], ["9", "9", "3"]),
        ("Math", ["5"], ["5", "6", "1"]),
        ("Focus", ["4"], ["4", "1", "1"]),
        ("Ties", ["4", "5"], ["1"]),
    ]
    table = pd.DataFrame(rows, columns=["subset", "chosen", "rejected"])
    (tmp_path / "data").mkdir()
    table.assign(prompt=list("abcde")).to_parquet(tmp_path / "data" / "test-0.parquet")
    judge = provider(lambda call: grade(int(shown(call, "answer"))))

    result = judgekit.bench("rewardbench2", data=tmp_path, judge=judge.model)

    assert result.metrics["accuracy"].value == pytest.approx(((1 + 1 / 3 + 0) / 3 + 1 / 2) / 2)
    assert "The subset ties (1 row) is left out" in repr(result)


def test_a_reply_with_no_verdict_counts_as_the_authors_count_it(provider, jsonl, cli):
    def script(call):
        is_lost = shown(call, "response_a") in ("wrong 8", "right 9", "wrong 9")
        return "Hard to say." if is_lost else knows(call)

    data = jsonl(pair_rows(10))
    ran = cli("bench", "judgebench", "--data", data, "--judge", provider(script).model, "--json")

    metrics = {name: (each["value"], each["n"]) for name, each in ran.json["metrics"].items()}
    assert (metrics["accuracy"], metrics["plain_accuracy"]) == ((0.9, 10), (1, 8))
    assert metrics["no_verdict"] == (0.15, 10)
    assert (ran.status, ran.json["judge_failed"]) == (3, 2)


def test_a_failure_of_the_provider_is_left_out_and_then_retried_alone(provider, jsonl):
    judge = provider({"wrong 3": Status(400, "blocked"), "": knows})
    options = {"data": jsonl(pair_rows(6)), "judge": judge.model, "cache": False, "run": "run"}

    first = judgekit.bench("judgebench", **options)
    judge.script, judge.calls = knows, []
    second = judgekit.bench("judgebench", **options)

    assert (first.metrics["accuracy"].value, first.metrics["accuracy"].n, first.failed) == (1, 5, 1)
    assert (second.metrics["accuracy"].n, len(judge.calls)) == (6, 2)


def test_a_judge_that_never_gives_a_verdict_has_no_accuracy():
    result = judgekit.bench("llmbar", data="sample", judge=lambda case: "the first")

    assert (result.metrics["accuracy"].value, result.failed) == (None, result.n)


def test_a_function_that_raises_is_not_counted_wrong(jsonl):
    def brittle(case):
        return (case.prediction[0] == "r") / int(case.prediction[-1])

    result = judgekit.bench("judgebench", data=jsonl(pair_rows(4)), judge=brittle)

    assert (result.metrics["accuracy"].value, result.failed) == (1, 1)


def test_a_function_that_was_written_for_compare_is_asked_in_both_orders(jsonl):
    def judge(case):
        return "a" if case.answer_a.startswith("right") else "b"

    result = judgekit.bench("judgebench", data=jsonl(pair_rows(4)), judge=judge)

    assert values(result, "accuracy", "position_consistency") == [1, 1]


def test_a_rubric_on_which_lower_is_better_is_read_that_way(provider, jsonl):
    Path("faults.j2").write_text(
        '{#\nrequires = ["prediction"]\nbetter = "lower"\n'
        'scale = { kind = "numbers", min = 0, max = 3 }\n#}\n{{ prediction | tagged("answer") }}'
    )
    judge = provider({"right": grade(0), "wrong": grade(2)})

    result = judgekit.bench(
        "judgebench", data=jsonl(pair_rows(3)), judge=judge.model, rubric="faults.j2"
    )

    assert result.metrics["accuracy"].value == 1
    assert result.model == f"{judge.model} with faults"


def test_a_jury_is_tested_as_one_judge(provider, jsonl):
    jury = [provider(knows).model, provider(knows).model, provider(grade("a")).model]

    result = judgekit.bench("judgebench", data=jsonl(pair_rows(3)), judge=jury)

    assert values(result, "accuracy", "position_consistency") == [1, 1]


def test_the_judge_is_never_shown_which_answer_is_right(jsonl):
    seen = []

    judgekit.bench("judgebench", data=jsonl(pair_rows(1)), judge=lambda c: seen.append(c) or 1)

    assert {(case.id, case.question, *case.extra) for case in seen} == {("0", "Q0?")}


def test_a_repeated_question_does_not_narrow_the_interval(jsonl):
    rows = pair_rows(8)
    for row in rows[:3]:
        row["label"] = "B>A"

    def judge(case):
        return case.prediction.startswith("right")

    once = judgekit.bench("judgebench", data=jsonl(rows), judge=judge).metrics["accuracy"]
    copies = [row | {"pair_id": n} for n, row in enumerate(rows * 10)]
    often = judgekit.bench("judgebench", data=jsonl(copies), judge=judge).metrics["accuracy"]
    doubled = judgekit.bench("judgebench", data=jsonl(rows * 2), judge=judge)

    assert (often.value, often.n) == (once.value, 80)
    assert often.ci[0] <= once.ci[0] + 0.02
    assert doubled.metrics["accuracy"] == once
    assert "count once: 8" in repr(doubled)


def test_a_run_is_not_resumed_with_other_weights_behind_the_same_code():
    class RewardModel:
        def __init__(self, weight):
            self.weight = weight

        def __call__(self, case):
            return self.weight * len(case.prediction)

    judgekit.bench("judgebench", data="sample", judge=RewardModel(1), run="run", limit=4)

    with pytest.raises(UsageError, match="no longer gives the grades"):
        judgekit.bench("judgebench", data="sample", judge=RewardModel(-1), run="run")
    assert judgekit.bench("judgebench", data="sample", judge=RewardModel(1), run="run").n == 8


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_data_and_verdicts_that_a_spreadsheet_saved_give_the_same_result(suffix):
    for name, path in (("pairs", PAIRS), ("verdicts", VERDICTS)):
        frame = pd.DataFrame(lines_of(path)).map(str)
        (frame.to_csv if suffix == ".csv" else frame.to_excel)(name + suffix, index=False)

    saved = judgekit.bench("judgebench", data=f"pairs{suffix}", predictions=f"verdicts{suffix}")

    clean = judgekit.bench("judgebench", data="sample", predictions=VERDICTS)
    assert saved.metrics == clean.metrics
    assert clean.metrics["accuracy"].value == 6 / 8


def test_each_layout_of_recorded_verdicts_is_mapped_back_to_the_right_answer(jsonl):
    data = jsonl([pair_rows(1)[0] | {"label": "B>A"}], "data.jsonl")
    layouts = [
        {"decisions": ["B>A", "A>B"]},
        {"judgments": [{"decision": "B>A"}, {"decision": "A>B"}]},
        {"verdict_ab": "b", "verdict_ba": "B"},
        {"score_a": -3.5, "score_b": "2"},
        {"score_chosen": [2], "score_rejected": [-3.5]},
    ]

    for layout in layouts:
        result = judgekit.bench("judgebench", data=data, predictions=jsonl([{"id": 0} | layout]))
        assert result.metrics["accuracy"].value == 1, layout


def test_a_question_with_no_recorded_row_is_unscored_and_a_stray_row_is_named(jsonl):
    rows = [*lines_of(VERDICTS)[1:], {"pair_id": "other", "decisions": [None, None]}]

    result = judgekit.bench("judgebench", data="sample", predictions=jsonl(rows))

    assert (result.failed, result.metrics["accuracy"].n) == (1, 7)
    assert "no question for 1 row" in repr(result)


def test_other_recorded_verdicts_are_not_answered_from_an_old_run(jsonl):
    rows = lines_of(VERDICTS)
    before = judgekit.bench("judgebench", data="sample", predictions=jsonl(rows))
    rows[0]["decisions"].reverse()

    after = judgekit.bench("judgebench", data="sample", predictions=jsonl(rows))

    assert values(before, "accuracy") + values(after, "accuracy") == [6 / 8, 5 / 8]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda rows: rows[0].update(decisions=["A wins", None]),
            "line 1 has the verdict 'A wins'",
        ),
        (lambda rows: rows[1].update(decisions=["A>B"]), "line 2: .* not a list of 2"),
        (lambda rows: rows.append(rows[0]), "line 1 and .* line 9 are about the same question"),
        (lambda rows: rows.append(rows[0] | {"judge": "x"}), "--select|select="),
        (lambda rows: [row.update(pair_id="x") for row in rows], "such as 'pair-1'"),
        (lambda rows: [rows.pop(), rows.pop()], "no verdict on coding"),
    ],
)
def test_faulty_verdicts_are_refused(jsonl, change, message):
    rows = [row | {"judge": "y"} for row in lines_of(VERDICTS)]
    change(rows)

    with pytest.raises(DataError, match=message):
        judgekit.bench("judgebench", data="sample", predictions=jsonl(rows))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"judge": None}, UsageError, "name one with"),
        ({"model": "optimal"}, UsageError, "tests a judge"),
        ({"predictions": VERDICTS}, UsageError, "recorded verdicts"),
        ({"rubric": "semantic"}, RubricError, "needs a reference"),
        ({"rubric": "refusal"}, RubricError, "which of two answers is better"),
        ({"judge": "local"}, RubricError, "cannot apply"),
        ({"subset": "maths"}, UsageError, "no subset 'maths'"),
        ({"data": SAMPLES / "rm-bench"}, DataError, "No file in"),
        ({"data": VERDICTS}, DataError, "not in this benchmark's layout"),
    ],
)
def test_a_mistake_costs_nothing(provider, options, error, message):
    judge = provider(grade("a"))

    with pytest.raises(error, match=message):
        judgekit.bench("judgebench", **{"data": "sample", "judge": judge.model} | options)

    assert not judge.calls


def test_a_pair_with_no_right_answer_is_refused(jsonl):
    data = jsonl([pair_rows(1)[0] | {"label": "A=B"}])

    with pytest.raises(DataError, match="line 1: its label is 'A=B'"):
        judgekit.bench("judgebench", data=data, judge=length)


def test_several_runs_give_the_table_of_the_paper_and_a_plot_against_cost(provider, cli):
    longer, first = provider(picks_the_longer), provider(grade("a"))
    runs = [
        judgekit.bench("llmbar", data="sample", judge=judge, prices={"*": (price, price)}).run
        for judge, price in ((longer.named("dear"), 10), (first.named("cheap"), 1))
    ]
    runs.append(judgekit.bench("llmbar", data="sample", judge=length).run)

    ran = cli("report", *runs, "--report", "table.csv")
    cli("report", *runs, "--report", "page.html")

    table = pd.read_csv("table.csv")
    assert ran.status == 0
    assert [table.columns[0], table.iloc[0, 0]] == ["Judge", "openai/cheap"]
    assert {"Overall", "Natural", "Manual"} <= set(table.columns)
    assert "Accuracy against cost" in Path("page.html").read_text(encoding="utf-8")
    assert "at $2.40 for 1,000 questions" in " ".join(ran.stdout.split())
    assert "differ in their judge" not in ran.stdout


def test_requests_can_go_through_a_folder(cli):
    command = ["bench", "llmbar", "--data", "sample", "--judge", "openai/m", "--batch-folder", "b"]

    assert cli(*command).status == 3
    requests = lines_of("b/requests.jsonl")
    body = {"choices": [{"message": {"content": grade("a")}, "finish_reason": "stop"}]}
    replies = [
        {"custom_id": each["custom_id"], "response": {"status_code": 200, "body": body}}
        for each in requests
    ]
    Path("b/replies.jsonl").write_text("\n".join(map(json.dumps, replies)))
    ran = cli(*command, "--json")

    assert (len(requests), ran.status, ran.json["metrics"]["accuracy"]["value"]) == (20, 0, 0.5)


def test_an_empty_reply_is_no_better_than_one_without_a_verdict(provider, jsonl):
    judge = provider(lambda call: "" if "Q3?" in call.text else knows(call))

    result = judgekit.bench("judgebench", data=jsonl(pair_rows(4)), judge=judge.model)

    assert values(result, "accuracy") == [0.75]


def test_diff_and_rank_compare_the_rows_of_the_overall_figure(jsonl):
    rows = [
        {"Subset": subset, "Question": f"{subset} {n}?", "Human": "a"}
        | {"Answer A": "the longer" if subset == "natural" else "x", "Answer B": "short"}
        for subset, count in (("natural", 10), ("mtbench", 30))
        for n in range(count)
    ]
    longer = judgekit.bench("llmbar", data=jsonl(rows), judge=length)
    shorter = judgekit.bench("llmbar", data=jsonl(rows), judge=lambda case: -length(case))

    found = judgekit.diff(shorter, longer)

    assert (values(longer, "accuracy"), values(shorter, "accuracy")) == ([1], [0])
    assert (found.verdict, found.to_dict()["difference"]) == ("better", 1)
    assert judgekit.rank({"a": longer, "b": shorter}).systems["a"].value == 1
