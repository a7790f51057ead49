import pytest

import judgekit


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr("judgekit.models.endpoint.FIRST_BACKOFF", 0.002)


@pytest.fixture
def as_openai(monkeypatch):
    """Makes a scripted provider stand in for OpenAI's own service."""

    def point_at(server):
        monkeypatch.setenv("OPENAI_API_KEY", "sk-provider-123")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        return server

    return point_at


@pytest.fixture
def score(transport):
    def run(server, rows=1, **options):
        preds = [f"row-{number}." for number in range(rows)]
        options.setdefault("judge", getattr(server, "model", server))
        return judgekit.score(preds, ["x"] * rows, "mmrc", transport=transport, **options)

    return run
