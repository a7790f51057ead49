"""What Ray's workers are sent. A stand-in takes Ray's place, and nothing is connected to."""

import os
import pickle
import socket
import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import pytest

import judgekit

ELSEWHERE = "192.0.2.7"  # Reserved for documentation.
KEY = "sk-secret-0123456789"
OWN_SERVER = "openai/m@http://127.0.0.1:9/v1"


class ReadyToStart(Exception):
    """Ends the run once everything for the workers has been handed to Ray."""


@pytest.fixture
def ray(monkeypatch):
    def end(**_):
        raise ReadyToStart

    def refuse(*address, **_):
        pytest.fail(f"{address} was looked up or connected to")

    sent, hosts = [], ["127.0.0.1"]
    stand_in = SimpleNamespace(
        __spec__=ModuleSpec("ray", None),
        sent=sent,
        hosts=hosts,
        put=sent.append,
        remote=end,
        nodes=lambda: [{"Alive": True, "NodeManagerAddress": host} for host in hosts],
        is_initialized=lambda: True,
        cloudpickle=SimpleNamespace(
            dumps=lambda job: pickle.dumps(stand_in.in_the_job),
            list_registry_pickle_by_value=set,
            register_pickle_by_value=id,
            unregister_pickle_by_value=id,
        ),
        in_the_job=None,
    )
    monkeypatch.setitem(sys.modules, "ray", stand_in)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket, "create_connection", refuse)
    prefixes = ("RAY_", "AWS_", "AZURE_", "GOOGLE_", "OPENAI_", "VERTEX")
    own = {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}
    monkeypatch.setattr(os, "environ", own)
    return stand_in


def run(judge, **options):
    judgekit.score(["a"], ["b"], judge=judge, executor="ray", **options)


@pytest.mark.parametrize(
    ("judge", "needed"),
    [
        ("gpt-4o-mini", ["OPENAI_API_KEY", "OPENAI_ORG_ID"]),
        ("azure/deployment", ["AZURE_API_KEY", "AZURE_API_VERSION"]),
        ("bedrock/amazon.nova-pro-v1:0", ["AWS_SECRET_ACCESS_KEY", "AWS_REGION"]),
        ("vertex_ai/gemini-2.5-flash", ["VERTEXAI_PROJECT", "VERTEXAI_CREDENTIALS"]),
        ("gemini/gemini-2.5-flash", ["GOOGLE_API_KEY"]),
        ("together_ai/m", ["TOGETHERAI_API_KEY"]),
        ("perplexity/sonar", ["PERPLEXITYAI_API_KEY"]),
        ("ollama_chat/m", ["OLLAMA_API_KEY"]),
        (OWN_SERVER, ["JUDGEKIT_API_KEY"]),
    ],
)
def test_workers_get_the_variables_of_the_provider_in_use_and_no_other(ray, judge, needed):
    others = ["OPENAI_ADMIN_KEY", "AZURE_STORAGE_KEY", "AWS_BACKUP_KEY", "MISTRAL_API_KEY"]
    os.environ.update(dict.fromkeys([*needed, *others], KEY))

    with pytest.raises(ReadyToStart):
        run(judge)

    assert sorted(ray.sent[-1]) == sorted(needed)


def test_chosen_key_goes_with_the_providers_settings_and_without_its_own_key(ray):
    os.environ.update(MINE=KEY, AZURE_API_KEY=KEY, AZURE_API_BASE="https://127.0.0.1:9")

    with pytest.raises(ReadyToStart):
        run("azure/deployment", api_key_env="MINE")

    assert sorted(ray.sent[-1]) == ["AZURE_API_BASE", "MINE"]


@pytest.mark.parametrize("address", [f"{ELSEWHERE}:6379", "ray://head.invalid:10001"])
@pytest.mark.parametrize(
    ("variables", "judge", "options"),
    [
        ({"JUDGEKIT_API_KEY": KEY}, OWN_SERVER, {}),
        ({"OPENAI_API_KEY": KEY}, "gpt-4o-mini", {}),
        ({}, OWN_SERVER, {"headers": {"X-Token": KEY}}),
        ({}, f"{OWN_SERVER}?key={KEY}", {}),
    ],
    ids=["endpoint's key", "provider's key", "header", "query"],
)
def test_secret_is_refused_to_another_host_before_connecting(
    ray, address, variables, judge, options
):
    ray.is_initialized = lambda: False
    os.environ.update(variables)

    with pytest.raises(judgekit.UsageError, match="RAY_USE_TLS") as caught:
        run(judge, ray_address=address, **options)

    assert not ray.sent
    assert KEY not in str(caught.value)


def test_key_is_refused_to_a_node_behind_a_head_on_this_machine(ray):
    ray.hosts.append(ELSEWHERE)
    os.environ["JUDGEKIT_API_KEY"] = KEY

    with pytest.raises(judgekit.UsageError, match=ELSEWHERE):
        run(OWN_SERVER, ray_address="127.0.0.1:6379")
    assert not ray.sent


def test_key_that_the_users_own_code_holds_is_refused_too(ray):
    ray.hosts.append(ELSEWHERE)
    os.environ["SEARCH_API_KEY"] = ray.in_the_job = KEY

    with pytest.raises(judgekit.UsageError, match="your own code"):
        run(OWN_SERVER)
    assert not ray.sent


@pytest.mark.parametrize(
    "variables",
    [{"OPENAI_API_KEY": KEY, "RAY_USE_TLS": "1"}, {"OPENAI_ORG_ID": "org-1"}],
    ids=["encrypted", "no secret"],
)
def test_other_hosts_are_used_if_nothing_can_leak(ray, variables):
    ray.hosts.append(ELSEWHERE)
    os.environ.update(variables)

    with pytest.raises(ReadyToStart):
        run("gpt-4o-mini")
