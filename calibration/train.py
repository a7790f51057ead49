"""Trains the local judge's adapter. It needs torch, and the heads must be fitted again after it.

Run from the checkout: python -m calibration.train DATA
"""

import argparse
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from statistics import mean

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from calibration.examples import Example, training_examples
from calibration.network import Network
from judgekit.judges.local import model

PEAK_RATE = 6e-4
WARM_UP = 0.04
BATCH_TOKENS = 1024
BATCHES_PER_STEP = 2
"""A batch holds texts of one length, and so mostly of one task. A step mixes two."""

Batch = list[tuple[Example, list[int]]]


def batches(examples: list[Example], folder: Path, rng: Random) -> list[Batch]:
    encoded = model.load_tokenizer(folder).encode_batch([e.pair for e in examples])
    rows = [(example, tokens.ids) for example, tokens in zip(examples, encoded, strict=True)]
    made: list[Batch] = [[]]
    for row in sorted(rows, key=lambda row: (_padded(len(row[1])), rng.random())):
        size = _padded(len(row[1]))
        if (len(made[-1]) + 1) * size > BATCH_TOKENS:
            made.append([])
        made[-1].append(row)
    return rng.sample(made, len(made))


def _padded(length: int) -> int:
    """Few distinct lengths, because torch compiles its bfloat16 kernels again for each."""
    return -(-length // 8) * 8


def losses(network: Network, batch: Batch) -> Tensor:
    """Minus the log of the chance of the outputs that the label allows, within their group."""
    tokens = pad_sequence([torch.tensor(ids) for _, ids in batch], batch_first=True)
    logits = network(torch.nn.functional.pad(tokens, (0, -tokens.shape[1] % 8)))

    def total(chosen: list[tuple[str, ...]]) -> Tensor:
        mask = torch.tensor([[name in names for name in model.OUTPUTS] for names in chosen])
        return logits.masked_fill(~mask, -1e4).logsumexp(1)

    allowed = [example.outputs for example, _ in batch]
    groups = [next(group for group in model.GROUPS if names[0] in group) for names in allowed]
    return total(groups) - total(allowed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled sets")
    parser.add_argument("--model", choices=model.MODELS, default="local")
    parser.add_argument("--start", type=Path, help="an adapter to go on from, at half the rate")
    parser.add_argument(
        "--replay", type=float, default=1, help="the share of the plentiful examples to use"
    )
    parser.add_argument("--seed", type=int, default=0, help="chooses that share")
    parser.add_argument("--out", type=Path, help="default: the shipped file")
    parser.add_argument("--float32", action="store_true", help="for a CPU without bfloat16")
    options = parser.parse_args()
    rng = Random(options.seed)
    torch.manual_seed(options.seed)
    torch.set_num_threads(1)
    adapted = model.MODELS[options.model]
    foreign = options.model == "multilingual"
    examples = training_examples(options.data, rng, options.replay, foreign=foreign)
    plan = batches(examples, adapted.folder(), rng)
    steps = [plan[at : at + BATCHES_PER_STEP] for at in range(0, len(plan), BATCHES_PER_STEP)]
    network = Network(adapted.folder(), torch.float32 if options.float32 else torch.bfloat16)
    rate = PEAK_RATE
    if options.start:
        network.load(options.start)
        rate /= 2
    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (WARM_UP * len(steps)), 1 - step / len(steps))
    )
    print(f"{sum(map(len, plan))} examples in {len(steps)} steps", flush=True)
    started, recent = time.monotonic(), defaultdict(list)

    def learn(batch: Batch) -> tuple[Tensor, ...]:
        found = losses(network, batch)
        for (example, _), loss in zip(batch, found.tolist(), strict=True):
            recent[example.source].append(loss)
        # Long texts are few to a batch, and would count for too little in a plain sum.
        return torch.autograd.grad(found.sum() / (len(batch) * 64) ** 0.5, [*network.parameters()])

    # A core for each batch is faster than both cores on one.
    pool = ThreadPoolExecutor(BATCHES_PER_STEP, initializer=torch.set_num_threads, initargs=[1])
    for number, step in enumerate(steps, 1):
        for parameter, *gradients in zip(network.parameters(), *pool.map(learn, step), strict=True):
            parameter.grad = sum(gradients)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()
        schedule.step()
        if number % 50 == 0 or number == len(steps):
            shown = ", ".join(f"{name} {mean(recent[name]):.2f}" for name in sorted(recent))
            print(
                f"Step {number}, {(time.monotonic() - started) / 60:.0f} min: {shown}", flush=True
            )
            recent.clear()
            network.save(options.out or adapted.adapter)


if __name__ == "__main__":
    main()
