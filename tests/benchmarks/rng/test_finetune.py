import json
import runpy
import sys
from pathlib import Path

import pytest

import judgekit

SCRIPT = Path(__file__).parents[3] / "benchmarks" / "training" / "rng_finetune.py"


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def seeds(run):
    rows = f"{Path(run).name}.jsonl"
    judgekit.report(run).save(rows)
    return sorted(row["seed"] for row in lines(rows))


@pytest.mark.training
def test_the_script_trains_on_rollouts_and_benchmarks_twice_on_unseen_seeds(monkeypatch, capsys):
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    pytest.importorskip("trl", reason="fine-tuning needs torch and TRL: pip install trl")
    from safetensors.torch import load_file
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    # SmolLM2's tokenizer and chat template, on a model small enough to train in a second.
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.save_pretrained("tiny")
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
    )
    LlamaForCausalLM(config).save_pretrained("tiny")
    tiniest = ["--size", "2x2", "--episodes", "2", "--steps", "1", "--seeds", "2"]

    def finetune(model):
        monkeypatch.setattr(sys, "argv", [str(SCRIPT), "--model", model, *tiniest, "--out", "out"])
        runpy.run_path(str(SCRIPT), run_name="__main__")

    finetune("tiny")

    before, after = load_file("tiny/model.safetensors"), load_file("out/model/model.safetensors")
    assert not before["lm_head.weight"].equal(after["lm_head.weight"])
    for run in ("before", "after", "random", "optimal"):
        assert seeds(f"out/{run}") == [0, 1]
    assert seeds("out/teacher") == [1_000_000, 1_000_001]
    assert lines("out/rollouts.jsonl")[0]["messages"][-1]["content"].startswith("Action: ")
    change = judgekit.diff("out/before", "out/after")
    assert f"after - before  {change.difference:+.1f}" in capsys.readouterr().out

    with pytest.raises(SystemExit):
        finetune("out/model")
    assert "may hold another model's answers" in capsys.readouterr().err
