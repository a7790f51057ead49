"""A real two-node Ray cluster on loopback."""

import json
import os
import secrets
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.memories import joint_embedder, stand_in
from tests.support.provider import Choice, Status, grade

pytestmark = pytest.mark.ray

CLUSTER = """
import sys
from pathlib import Path
from ray.cluster_utils import Cluster
from judgekit.execution.cluster.connection import unreported

with unreported(Path(sys.argv[1])):
    head = {"num_cpus": 1, "include_dashboard": False, "object_store_memory": 10**8}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    cluster.add_node(num_cpus=1, object_store_memory=10**8)
print("ADDRESS", cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""
OWN_JUDGE = """
import asyncio, os
import judgekit

class Where:
    fingerprint = "where"
    def check(self, rubric): pass
    async def grade(self, rubric, case):
        import judgekit, ray
        await asyncio.sleep(0.2)
        node = ray.get_runtime_context().get_node_id()
        return judgekit.Verdict(1, reason=f"{node} {judgekit.__file__}")
"""
LOOPBACK = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(16),
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    pytest.importorskip("ray")
    home = tmp_path_factory.mktemp("ray")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", CLUSTER, home]
    with subprocess.Popen(command, env=os.environ | LOOPBACK, cwd=home, **pipes) as process:
        address = next(line.split()[1] for line in process.stdout if line.startswith("ADDRESS"))
        assert address.startswith("127.0.0.1:")
        yield address


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | LOOPBACK, capture_output=True, text=True)


def on(cluster, *command):
    done = python(
        "-m", "judgekit", *command, "--executor", "ray", "--ray-address", cluster, "--json"
    )
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def worker_that_sent(port):
    """The process that holds a connection to this port, found through /proc."""
    links = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    sockets = {f"socket:[{link[9]}]" for link in links if int(link[2][-4:], 16) == port}
    for descriptor in Path("/proc").glob("[0-9]*/fd/*"):
        try:
            if str(descriptor.readlink()) in sockets:
                return int(descriptor.parts[2])
        except OSError:
            continue
    raise AssertionError("no worker is connected")


@pytest.fixture
def rows(jsonl):
    return jsonl([{"prediction": "x" * n, "reference": "x"} for n in range(300)])


def by_length(call):
    return Choice(grade(len(call.text) % 6), delay=0.1)


@pytest.mark.skipif(sys.platform != "linux", reason="finds the worker through /proc")
def test_killed_worker_loses_no_row_and_counts_none_twice(
    cluster, provider, cli, rows, monkeypatch
):
    monkeypatch.setenv("JUDGEKIT_API_KEY", "key-of-the-driver")
    killed = []

    def script(call):
        if len(server.calls) == 120:
            killed.append(worker_that_sent(int(server.url.split(":")[2].split("/")[0])))
            os.kill(killed[0], signal.SIGKILL)
        return by_length(call)

    server = provider(script)
    command = ["score", rows, "--rubric", "mmrc", "--judge", server.model, "--concurrency", 8]

    spread = on(cluster, *command, "--out", "ray.jsonl")
    requests, peak = len(server.calls), server.peak
    cached = cli(*command, "--json").json
    local = cli(*command, "--out", "local.jsonl", "--no-cache", "--json").json

    assert killed
    assert [spread[key] for key in ("n", "failed", "mean", "ci")] == [
        300,
        0,
        local["mean"],
        local["ci"],
    ]
    ours, theirs = (
        [json.loads(row) for row in Path(name).read_text().splitlines()]
        for name in ("ray.jsonl", "local.jsonl")
    )
    assert [(row["id"], row["value"]) for row in ours] == [
        (row["id"], row["value"]) for row in theirs
    ]
    assert requests <= 300 + 8
    assert peak <= 8
    assert cached["usage"]["cached"] == 300
    assert server.calls[0].headers["Authorization"] == "Bearer key-of-the-driver"


def test_workers_share_the_spending_cap(cluster, provider, rows):
    server = provider(by_length)

    result = on(
        cluster,
        "score",
        rows,
        "--rubric",
        "mmrc",
        "--judge",
        server.model,
        "--price",
        "0,500",
        "--max-cost",
        1,
    )

    assert 0.9 < result["cost"] <= 1
    assert result["scored"] == len(server.calls) == round(result["cost"] * 100)


def test_bad_key_stops_every_worker(cluster, provider, rows):
    server = provider(Status(401))

    assert "401" in on(cluster, "score", rows, "--judge", server.model)["stopped"]
    assert len(server.calls) == 1


def test_both_nodes_work_with_no_checkout_and_run_the_users_own_code(cluster):
    Path("mine.py").write_text(OWN_JUDGE)
    options = f"judge=mine.Where(), executor='ray', ray_address={cluster!r}"
    call = f"judgekit.score(['a'] * 600, ['b'] * 600, {options})"

    done = python("-c", f"import judgekit, mine; print(*{{v.reason for v in {call}}}, sep='\\n')")

    places = [line.split() for line in done.stdout.splitlines()]
    assert len({node for node, _ in places}) == 2, done.stderr
    assert all("judgekit-worker-" in file for _, file in places)


def test_local_judge_gives_the_same_grades(cluster, cli):
    from judgekit.core.resources import bundled

    command = ["score", bundled("benchmarks/samples/answers.csv"), "--rubric", "mmrc", "--no-cache"]

    assert on(cluster, *command) == cli(*command, "--json").json


@pytest.mark.parametrize(
    "name", ["mmrc", "convbench", "mem-gallery", "locomo", "rng-pairs", "rng-maze"]
)
def test_benchmark_gives_the_same_metrics(cluster, provider, cli, name):
    def script(call):
        if not call.schema:
            return f"Not mentioned. {len(call.text) % 7}"
        key, field = list(call.schema["properties"].items())[-1]
        return json.dumps(
            {"reason": "Scripted.", key: field["enum"][len(call.text) % len(field["enum"])]}
        )

    model = provider(script).model
    flags = (
        ["--model", "optimal", "--seeds", "0-3"]
        if "rng" in name
        else ["--data", "sample", "--model", model, "--judge", model]
    )

    spread = on(cluster, "bench", name, *flags, "--no-cache", "--run", "spread")
    local = cli("bench", name, *flags, "--no-cache", "--run", "local", "--json").json

    assert (spread["failed"], spread["metrics"]) == (0, local["metrics"])


def test_a_memory_that_embeds_and_asks_recalls_the_same(cluster, provider, cli):
    model, embedder = provider(lambda call: stand_in(call.messages)), provider(joint_embedder)
    command = ["bench", "mem-gallery", "--data=sample", "--judge=none", "--no-cache", "--top-k=3"]
    command += ["--memory=augustus", "--model", model.model, "--embedder", embedder.model]

    spread = on(cluster, *command, "--run", "spread")
    local = cli(*command, "--run", "local", "--json").json

    assert (spread["failed"], spread["metrics"]) == (0, local["metrics"])


def test_without_an_address_ray_starts_here_and_can_start_again(monkeypatch):
    pytest.importorskip("ray")
    for name in list(LOOPBACK):
        monkeypatch.delitem(LOOPBACK, name)
    call = "judgekit.score(['a', 'b'], ['a', 'c'], 'exact', executor='ray').mean"

    done = python("-c", f"import judgekit; print({call}, {call})")

    assert done.stdout.split() == ["0.5", "0.5"], done.stderr


def test_a_judge_is_aligned_on_the_cluster_and_then_grades_there(cluster, provider, jsonl):
    rule = json.dumps({"guidelines": ["Fail hedges."]})

    def script(call):
        hedges = "Fail hedges." in call.text and "<answer>\nPerhaps" in call.text
        return rule if "Write the few rules" in call.text else grade(int(not hedges))

    path = jsonl(
        {"prediction": f"{('Perhaps', 'Surely')[n % 2]} {n}", "reference": "r", "human": n % 2}
        for n in range(40)
    )

    found = on(cluster, "align", path, "--judge", provider(script).model, "--out", "judge.json")

    assert (found["adopted"], found["method"]) == (True, "guidelines")
    assert on(cluster, "score", path, "--judge", "judge.json")["mean"] == 0.5


def test_workers_do_not_mix_two_models_behind_one_name(cluster, provider, rows):
    old, new = (Choice(grade(value), body={"model": f"judge-v{value}"}) for value in (1, 5))
    server = provider([*[old] * 40, new])
    command = ["score", rows, "--rubric", "mmrc", "--judge", server.model]

    stopped, renewed = on(cluster, *command), on(cluster, *command)

    assert (stopped["mean"], "has changed" in stopped["stopped"]) == (1, True)
    assert (renewed["mean"], renewed["scored"]) == (5, 300)
