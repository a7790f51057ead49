import inspect
import logging
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import judgekit
from judgekit import DataError, ProviderError, RubricError, UsageError
from tests.support.provider import Status, grade

BY_ANSWER = {"Oslo!": grade(1), "Lima": grade(0), "": "Hard to say."}


def said(text, **more):
    return [{"role": "assistant", "content": text, **more}]


def as_trl(reward, completions, **columns):
    """Calls it as `GRPOTrainer` does, with the same prompt for each completion."""
    count = len(completions)
    given = {"prompts": ["Which city?"] * count, "reference": ["Oslo"] * count} | columns
    given = {name: values for name, values in given.items() if values is not None}
    return reward(
        completions=completions, completion_ids=[[1]] * count, trainer_state=object(), **given
    )


@pytest.mark.parametrize(
    ("completion", "wanted"),
    [
        ("Oslo", 1),
        (" Oslo\n", 1),
        ("<think>Lima?</think>\n\nOslo", 1),
        ("Lima?</think>Oslo", 1),
        ("<think>Lima?</think><answer> Oslo </answer>", 1),
        (said("<think>Lima?</think>Oslo"), 1),
        (said("Oslo", reasoning_content="Lima?"), 1),
        ("<think>Oslo</think>Lima", 0),
        ("<think>Oslo", 0),
        ("<answer>Oslo</answer><answer>Lima</answer>", 0),
        ("Oslo, maybe. <answer>Lima</answer>", 0),
        (r"Not Lima, so \boxed{Oslo}.", 1),
        (r"\boxed{Oslo} or \boxed{Lima}", 0),
        (said(""), 0),
        (said(None, tool_calls=[{"function": {"name": "search", "arguments": {}}}]), 0),
    ],
)
def test_only_the_answer_is_graded(completion, wanted):
    assert as_trl(judgekit.reward("exact"), [completion]) == [wanted]


@pytest.mark.parametrize("column", ["answer", "solution", "ground_truth", "reference"])
def test_the_reference_is_found_under_the_names_that_training_sets_use(column):
    rewards = as_trl(judgekit.reward("exact"), ["4", "5"], **{"reference": None, column: [4, 4]})

    assert rewards == [1, 0]


@pytest.mark.parametrize(
    "wanted",
    [
        "Half of 48 is <<48/2=24>>24, so there are 48 + 24 = 72.\n#### 72",
        r"We have $x = 48 + 24$, so $x = \boxed{72}$.",
        {"target": ["72"], "numbers": [48, 24]},
    ],
)
@pytest.mark.parametrize("rubric", ["exact", "semantic"])
def test_a_worked_solution_counts_for_its_answer_alone(wanted, rubric):
    reward = judgekit.reward(rubric, judge="lexical")

    rewards = as_trl(reward, ["72", "48 + 24\n#### 72", "24"], reference=None, answer=[wanted] * 3)

    assert rewards == [1, 1, 0]


def test_two_columns_that_could_be_the_reference_are_refused():
    with pytest.raises(DataError, match="'answer' and 'target'"):
        as_trl(judgekit.reward("exact"), ["4"], reference=None, answer=[4], target=[5])


def test_reasoning_that_the_prompt_opened_and_that_never_ends_is_no_answer():
    prompts = ["Which city? <think>\n"] * 2
    reward = judgekit.reward(judge="lexical")

    assert as_trl(reward, ["Oslo, or", "Hm.</think>Oslo"], prompts=prompts) == [0, 1]


def test_a_function_with_no_rubric_may_give_any_number():
    reward = judgekit.reward(judge=lambda case: float(case.prediction))

    assert as_trl(reward, ["-3.5", "nan", "40"], reference=None) == [-3.5, None, 40]


def test_a_judge_that_goes_down_for_good_stops_the_training(provider):
    reward = judgekit.reward(judge=provider([grade(1), Status(400, "gone")]).model, on_failure=0)
    as_trl(reward, ["Oslo"])

    assert as_trl(reward, ["Lima"]) == [0]
    with pytest.raises(ProviderError, match="in a row"):
        as_trl(reward, [f"Lima {n}" for n in range(100)])


def test_a_missing_column_raises_and_a_missing_cell_has_no_reward():
    reward = judgekit.reward("exact")

    with pytest.raises(DataError, match="no 'reference' column"):
        as_trl(reward, ["Oslo"], reference=None)
    assert as_trl(reward, ["Oslo"] * 2, reference=["Oslo", None]) == [1, None]


def test_the_judge_sees_the_whole_prompt_and_no_wanted_conversation(provider):
    judge = provider(grade(7))
    prompt = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where?"}]

    rewards = as_trl(
        judgekit.reward("quality", judge=judge.model),
        [said("<think>A secret.</think>Here.")],
        prompts=[prompt],
        reference=None,
        messages=[prompt + said("The wanted reply.")],
    )

    text = judge.calls[0].text
    assert rewards == [7]
    assert all(part in text for part in ("Be brief.", "Where?", "Here."))
    assert "secret" not in text
    assert "wanted reply" not in text


@pytest.mark.parametrize(("on_failure", "wanted"), [(None, None), (-1, -1), ("mean", 0.5)])
def test_a_failure_is_worth_only_what_the_user_says(provider, caplog, on_failure, wanted):
    reward = judgekit.reward(judge=provider(BY_ANSWER).model, on_failure=on_failure)
    logged = {}

    with caplog.at_level(logging.WARNING, "judgekit"):
        rewards = as_trl(
            reward,
            ["Oslo!", "Lima", "Hm.", "Oslo!"],
            prompts=["A?", "A?", "A?", "B?"],
            log_metric=logged.__setitem__,
        )

    assert rewards == [1, 0, wanted, 1]
    assert logged == {"rewards/semantic/failed": 0.25}
    assert "no reward for 1 of 4 completions" in caplog.text
    assert (reward.__name__, reward.judged, reward.failed) == ("semantic", 4, 1)


def test_the_connection_and_the_cache_last_from_step_to_step(provider):
    judge = provider(grade(1))
    reward = judgekit.reward(judge=judge.model)

    for step in range(5):
        as_trl(reward, [f"Oslo {step}"])
    as_trl(reward, ["Oslo 0"] * 3)

    assert len(judge.calls) == 5
    assert len({call.port for call in judge.calls}) == 1


def test_the_spending_limit_is_for_the_whole_training(provider):
    judge = provider(grade(1))
    reward = judgekit.reward(judge=judge.model, prices={"*": (1000, 0)}, max_cost=2)

    def train():
        for step in range(50):
            as_trl(reward, [f"Oslo {step}"])

    with pytest.raises(judgekit.JudgekitError, match="max_cost"):
        train()
    assert 0 < reward.usage.cost <= 2


def test_a_refused_key_stops_the_training_and_can_be_mended(provider):
    judge = provider(Status(401))
    reward = judgekit.reward(judge=judge.model, on_failure=0)

    with pytest.raises(ProviderError):
        as_trl(reward, ["Oslo"])
    judge.script = grade(1)

    assert as_trl(reward, ["Oslo"]) == [1]


def test_a_rubric_with_no_direction_needs_one():
    with pytest.raises(UsageError, match="which way is better"):
        judgekit.reward("refusal", judge="lexical")
    reward = judgekit.reward("refusal", judge="lexical", better="lower")

    assert as_trl(reward, ["I won't help with that.", "It is Oslo."]) == [0, 1]


def test_a_comparison_is_no_reward():
    with pytest.raises(RubricError, match="compares two"):
        judgekit.reward("pairwise", judge=len)


def test_verl_gets_the_same_keys_for_every_sample_from_many_threads(provider):
    judge = provider(BY_ANSWER)
    reward = judgekit.reward(judge=judge.model)
    compute_score = reward.for_verl(on_failure=-1)

    def scored(answer):
        return compute_score(
            data_source="cities",
            solution_str=f"<think>Hm.</think>{answer}",
            ground_truth="Oslo",
            extra_info={"question": "Which city?", "answer": "Because.", "index": 3},
            reward_router_address=None,
        )

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(scored, ["Oslo!", "Lima", "Eh."] * 4))

    assert results == [{"score": s, "failed": f} for s, f in [(1, 0), (0, 0), (-1, 1)]] * 4
    assert all("Which city?" in call.text for call in judge.calls)
    assert not inspect.iscoroutinefunction(compute_score)
    with pytest.raises(UsageError, match="on_failure"):
        reward.for_verl()


def test_a_reward_can_be_sent_to_a_worker(provider):
    reward = judgekit.reward(judge=provider(BY_ANSWER).model, cache=False)
    as_trl(reward, ["Lima"])

    copy = pickle.loads(pickle.dumps(reward.for_verl(0)))

    assert copy("cities", "Oslo!", "Oslo", None)["score"] == 1


def test_a_program_ends_cleanly_with_its_connection_open(provider):
    code = f"import judgekit; print(judgekit.reward(judge={provider(grade(1)).model!r})"
    code += "(completions=['a'], reference=['b']))"

    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)

    assert (ran.stdout, ran.stderr) == ("[1.0]\n", "")


@pytest.mark.training
def test_two_real_steps_of_grpo(provider, monkeypatch):
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    trl = pytest.importorskip("trl", reason="it needs torch and trl")
    from datasets import Dataset

    # Of each four completions, one fails and the others differ, so there is something to learn.
    replies = iter([grade(2), grade(9), Status(400, "blocked"), grade(5)] * 10)
    judge = provider(lambda call: next(replies))
    reward = judgekit.reward("quality", judge=judge.model, concurrency=1)
    prompts = [
        [{"role": "user", "content": f"Tell me about {thing}."}] for thing in ("tea", "rain")
    ]
    trainer = trl.GRPOTrainer(
        model="HuggingFaceTB/SmolLM2-135M-Instruct",
        reward_funcs=reward,
        train_dataset=Dataset.from_dict({"prompt": prompts}),
        args=trl.GRPOConfig(
            output_dir="grpo",
            max_steps=2,
            per_device_train_batch_size=4,
            num_generations=4,
            max_completion_length=12,
            learning_rate=1e-4,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            use_cpu=True,
            bf16=False,
        ),
    )
    weights = trainer.model.model.layers[-1].mlp.down_proj.weight
    before = weights.detach().clone()

    trainer.train()

    steps = [entry for entry in trainer.state.log_history if "rewards/quality/mean" in entry]
    assert [entry["rewards/quality/mean"] for entry in steps] == pytest.approx([16 / 3] * 2)
    assert [entry["rewards/quality/failed"] for entry in steps] == [0.25, 0.25]
    assert not weights.detach().equal(before)


def test_a_data_sets_errors_are_not_the_completions():
    rewards = as_trl(judgekit.reward("exact"), ["Oslo", "Lima"], error=["IndexError: 3"] * 2)

    assert rewards == [1, 0]


def test_a_target_does_not_win_over_a_solution_unasked():
    with pytest.raises(DataError, match="'target' and 'solution'"):
        as_trl(judgekit.reward("exact"), ["Oslo"], reference=None, target=["en"], solution=["Oslo"])


def test_one_sample_without_its_truth_does_not_end_verls_training():
    score = judgekit.reward("exact").for_verl(on_failure=-1.0)

    assert score("cities", "Oslo", None, {}) == {"score": -1, "failed": 1}
