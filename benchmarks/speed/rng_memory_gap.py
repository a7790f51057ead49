"""Does the Memory Gap measure forgetting? `python benchmarks/speed/rng_memory_gap.py`.

Simulated players with known faults play 200 seeds. Samples of those seeds then show how often a
small run's interval holds the gap of them all.
"""

import tempfile

import numpy as np

import judgekit
from judgekit.benchmarks.protocol import Run
from judgekit.benchmarks.rng.episodes import outcomes
from judgekit.benchmarks.rng.scores import MAZE_SCORING, PAIRS_SCORING, memory_gap
from judgekit.execution import RunStore

SEEDS, SAMPLES = 200, 500
PLAYERS = ["careless:0.5", "forgetful:0", "forgetful:0.05", "forgetful:0.15", "forgetful:0.4"]

for game, size, scoring in [("rng-pairs", "8x10", PAIRS_SCORING), ("rng-maze", "9", MAZE_SCORING)]:
    for player in PLAYERS:
        with tempfile.TemporaryDirectory() as folder:
            options = {"size": size, "seeds": f"0-{SEEDS - 1}", "memory_gap": True, "run": folder}
            result = judgekit.bench(game, model=player, progress=False, **options)
            with RunStore(result.run, write=False) as store:
                games = outcomes(Run(store))
        gap, rng, coverage = result.metrics["memory_gap"], np.random.default_rng(0), []
        for n in (5, 20):
            held = []
            for sample in rng.integers(SEEDS, size=(SAMPLES, n)):
                plain, aided = (
                    scoring.scores([games[2 * i + aid] for i in sample]) for aid in (0, 1)
                )
                if ci := memory_gap(plain, aided, np.arange(n)).ci:
                    held.append(ci[0] <= gap.value <= ci[1])
            coverage.append(f"{np.mean(held):.0%} of {len(held)} with {n} seeds")
        score = result.metrics["score_without_aid"].value
        print(f"{game} {size} {player}: score {score:.1f}, gap {gap:.1f}; {', '.join(coverage)}")
