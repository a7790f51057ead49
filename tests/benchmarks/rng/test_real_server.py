"""A tiny vision model plays a few moves. That proves the protocol, and nothing about skill."""

import pytest

import judgekit

pytestmark = pytest.mark.server


@pytest.mark.parametrize(("game", "size", "steps"), [("rng-pairs", "2x4", 4), ("rng-maze", "5", 2)])
def test_smolvlm_plays_a_few_moves_from_pictures(llama_vision, game, size, steps):
    result = judgekit.bench(
        game,
        model=llama_vision,
        size=size,
        seeds=0,
        max_steps=steps,
        model_max_tokens=24,
        timeout=900,
    )

    assert (result.n, result.failed) == (1, 0)
    assert result.usage.calls >= steps
    assert result.usage.output_tokens > 0
    assert result.metrics["parse_failures"].n == result.usage.calls
    assert "Reply:" in result.report.html()
