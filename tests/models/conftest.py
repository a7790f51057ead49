import pytest

import judgekit


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr("judgekit.models.endpoint.FIRST_BACKOFF", 0.002)


@pytest.fixture
def score(transport):
    def run(server, rows=1, **options):
        preds = [f"row-{number}." for number in range(rows)]
        options.setdefault("judge", getattr(server, "model", server))
        return judgekit.score(preds, ["x"] * rows, "mmrc", transport=transport, **options)

    return run
