import pytest

from tests.support.batches import QUICK, ROWS, AnthropicBatches, OpenAIBatches, by_number


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    for name, seconds in QUICK.items():
        monkeypatch.setattr(f"judgekit.models.batches.queue.{name}", seconds)


@pytest.fixture
def openai():
    yield (server := OpenAIBatches(by_number))
    server.stop()


@pytest.fixture
def anthropic():
    yield (server := AnthropicBatches(by_number))
    server.stop()


@pytest.fixture(params=["openai", "anthropic"])
def service(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def command(service, jsonl):
    """It ends with --batch, so `command[:-1]` is the same command without."""
    flags = ["--rubric", "mmrc", "--judge", service.model, "--price", "1000,1000"]
    return ["score", jsonl(ROWS), *flags, "--out", "out.jsonl", "--json", "--batch"]


@pytest.fixture
def left_waiting(service, cli, command):
    """A batch is at the provider, and the command has given up on it."""
    service.trouble = {"poll": [401]}
    assert cli(*command).status == 3
