"""Fine-tune a model on Matching Pairs rollouts, and benchmark it before and after on unseen seeds.

It needs torch and TRL, which judgekit does not install: `pip install trl`.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

# The Hugging Face libraries read this as they are imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache
from trl import SFTConfig, SFTTrainer

import judgekit

FIRST_TRAINING_SEED = 1_000_000
MAX_REPLY_TOKENS = 8  # SmolLM2 needs five for "Action: aB" and the end of its turn.
METRICS = ("score", "responses_per_pair", "parse_failures", "invalid_actions")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub name or a folder")
    add("--size", default="2x3", help="the board, as ROWSxCOLUMNS")
    add("--episodes", type=int, default=48, help="games to export; repeated ones are dropped")
    add("--steps", type=int, default=48, help="training steps, of one game each")
    add("--learning-rate", type=float, default=3e-4, help="the peak rate")
    add("--seeds", type=int, default=20, help="how many seeds to benchmark on, counting from 0")
    add("--out", type=Path, required=True, help="a new folder for the runs, data and weights")
    args = parser.parse_args()
    if min(args.episodes, args.steps, args.seeds) < 1:
        parser.error("--episodes, --steps and --seeds must each be at least 1.")
    if args.seeds > FIRST_TRAINING_SEED:
        parser.error(f"Seeds from {FIRST_TRAINING_SEED} up are for training. Lower --seeds.")
    # judgekit resumes a stored run, and cannot tell that a function's weights have changed.
    if args.out.exists() and (args.out.is_file() or any(args.out.iterdir())):
        parser.error(f"{args.out} is in use, and may hold another model's answers. Rename --out.")
    return args


class Player:
    """A model as a function from a chat to its greedy reply. It takes one call at a time."""

    def __init__(self, name: str) -> None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16).to(device)
        self.cache = DynamicCache()
        self.cached_tokens: list[int] = []

    def reply(self, messages: list[dict[str, str]]) -> str:
        inputs = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        ).to(self.model.device)
        prompt = inputs["input_ids"][0].tolist()
        # Each call repeats the game so far, so only what is new needs to be computed.
        shared = 0
        for cached, token in zip(self.cached_tokens, prompt[:-1], strict=False):
            if cached != token:
                break
            shared += 1
        self.cache.crop(shared - self.cache.get_seq_length())
        tokens = self.model.generate(
            **inputs, cache=self.cache, max_new_tokens=MAX_REPLY_TOKENS, do_sample=False
        )[0].tolist()
        self.cached_tokens = tokens[:-1]
        return self.tokenizer.decode(tokens[len(prompt) :], skip_special_tokens=True)


def play(player: Any, size: str, seeds: range, run: Path) -> Any:
    """Play one text game for each seed, with no Thought line, and return the `BenchResult`."""
    result = judgekit.bench(
        "rng-pairs",
        model=player,
        size=size,
        seeds=f"{seeds[0]}-{seeds[-1]}",
        modality="text",
        cot=False,
        concurrency=1,
        run=run,
    )
    if result.failed:
        sys.exit(f"{result.failed} of {result.n} games are unscored. See `judgekit report {run}`.")
    return result


def export_rollouts(args: argparse.Namespace) -> Path:
    run, rollouts = args.out / "teacher", args.out / "rollouts.jsonl"
    play("optimal", args.size, range(FIRST_TRAINING_SEED, FIRST_TRAINING_SEED + args.episodes), run)
    command = ["judgekit", "rollouts", str(run), "--format", "openai", "--out", str(rollouts)]
    subprocess.run([sys.executable, "-m", *command], check=True)
    return rollouts


def fine_tune(args: argparse.Namespace, rollouts: Path) -> Path:
    weights = args.out / "model"
    config = SFTConfig(
        output_dir=str(weights),
        assistant_only_loss=True,
        max_length=None,  # The default would cut off the end of a game.
        max_steps=args.steps,
        per_device_train_batch_size=1,
        learning_rate=args.learning_rate,
        warmup_steps=args.steps // 10,
        activation_checkpointing=False,
        use_cpu=not torch.cuda.is_available(),
        logging_steps=4,
        save_strategy="no",
        report_to="none",
    )
    chats = Dataset.from_json(str(rollouts), cache_dir=str(args.out / "dataset"))
    trainer = SFTTrainer(args.model, args=config, train_dataset=chats)
    trainer.train()
    trainer.save_model()
    return weights


def print_figures(results: dict[str, Any]) -> None:
    lines = []
    for metric in METRICS:
        lines.append(f"\n{metric}")
        for name, result in results.items():
            lines.append(f"  {name:8} {result.metrics[metric]:.1f}")
    lines.append("\npaired difference in score")
    # Beating `before` may take only the reply format, so `random` is the harder baseline.
    for baseline in ("before", "random"):
        change = judgekit.diff(results[baseline].run, results["after"].run)
        interval = f"[{change.ci[0]:.1f}, {change.ci[1]:.1f}]" if change.ci else "(no interval)"
        lines.append(f"  after - {baseline}  {change.difference:+.1f} {interval}, {change.verdict}")
    print("\n".join(lines))


def main() -> None:
    args = parse_arguments()
    results = {}

    def benchmark(name: str, player: Any) -> None:
        results[name] = play(player, args.size, range(args.seeds), args.out / name)

    benchmark("random", "random")
    benchmark("optimal", "optimal")
    benchmark("before", Player(args.model).reply)
    weights = fine_tune(args, export_rollouts(args))
    benchmark("after", Player(str(weights)).reply)
    print_figures(results)


if __name__ == "__main__":
    main()
