"""judgekit beside a bare client and its peers, on loopback, in one run. Prints Markdown tables.

    python benchmarks/speed/judging.py [cpu] [faithfulness] [throughput] [start] [scale]

The peers are installed once, each into an environment of its own under build/peers.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path
from typing import Any, NamedTuple

from provider import fake_provider, request_count
from rows import write_rows

HERE = Path(__file__).parent
PEERS = Path(os.environ.get("JUDGEKIT_PEERS", HERE.parents[1] / "build" / "peers"))
QUIET = {
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DO_NOT_TRACK": "1",
    "RAGAS_DO_NOT_TRACK": "true",
    "INSPECT_DISPLAY": "none",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
    "OTEL_SDK_DISABLED": "true",
}
ROUNDS = 3


class Process(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float
    output: str


def run(*command: object, **variables: str) -> Process:
    started = time.perf_counter()
    environment = os.environ | QUIET | variables
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, env=environment) as child:
        output = child.stdout.read().decode() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    cpu = usage.ru_utime + usage.ru_stime
    return Process(time.perf_counter() - started, cpu, kilobytes / 1024, output)


def python_for(client: str) -> Path:
    if client not in ("autoevals", "inspect-ai", "ragas", "deepeval"):
        return Path(sys.executable)
    folder = PEERS / client
    if not (folder / "installed").exists():
        # ragas 0.4.3 imports a module that later releases of langchain-community lack.
        packages = [client, "openai"]
        if client == "ragas":
            packages.append("langchain-community<0.4")
        venv.create(folder, with_pip=True, clear=True)
        run(folder / "bin" / "python", "-m", "pip", "install", "--quiet", *packages)
        (folder / "installed").touch()
    return folder / "bin" / "python"


def client_run(client: str, url: str, rows: int, concurrency: int) -> dict[str, Any]:
    done = run(python_for(client), HERE / "clients.py", client, url, rows, concurrency)
    return json.loads(done.output.splitlines()[-1]) | {"megabytes": done.megabytes}


def cpu() -> None:
    clients = ["aiohttp", "judgekit", "judgekit, OpenAI's own model", "autoevals", "litellm"]
    clients += ["judgekit via litellm", "inspect-ai"]
    with fake_provider() as url:
        # Rounds are interleaved and the best is kept, since noise only ever adds time.
        rounds = [
            {name: client_run(name, url, 2000, 64) for name in clients} for _ in range(ROUNDS)
        ]
    best = {name: min(each[name]["cpu"] for each in rounds) / 2 for name in clients}
    print("| Client | CPU ms per judgement | Against autoevals | Peak MB |\n|---|---:|---:|---:|")
    for name, cost in best.items():
        memory = rounds[0][name]["megabytes"]
        print(f"| {name} | {cost:.2f} | {cost / best['autoevals']:.2f} | {memory:.0f} |")
    overhead = best["judgekit via litellm"] / best["litellm"]
    print(f"\nThrough litellm against litellm alone: {overhead:.2f}")


def faithfulness() -> None:
    rows, warm_up = 60, 20
    print("| Client | Calls a row | CPU ms a row |\n|---|---:|---:|")
    with fake_provider() as url:
        for name in ("judgekit faithfulness", "ragas", "deepeval"):
            before = request_count(url)
            best = min(client_run(name, url, rows, 16)["cpu"] for _ in range(ROUNDS))
            calls = (request_count(url) - before) / (ROUNDS * (rows + warm_up))
            print(f"| {name} | {calls:g} | {1000 * best / rows:.1f} |")


def throughput() -> None:
    rows, concurrency, latency = 20_000, 256, 0.2
    print("| Client | Judgements a second | Share of the ideal |\n|---|---:|---:|")
    with fake_provider(latency) as url:
        for name in ("aiohttp", "judgekit"):
            rate = rows / client_run(name, url, rows, concurrency)["wall"]
            print(f"| {name} | {rate:.0f} | {rate * latency / concurrency:.0%} |")


def start() -> None:
    commands = {
        "import typer": ["-c", "import typer"],
        "import judgekit": ["-c", "import judgekit"],
        "judgekit --help": ["-m", "judgekit", "--help"],
    }
    rounds = [{k: run(sys.executable, *c).seconds for k, c in commands.items()} for _ in range(15)]
    best = {name: min(each[name] for each in rounds) for name in commands}
    print("| Command | ms | Against importing typer |\n|---|---:|---:|")
    for name, seconds in best.items():
        print(f"| `{name}` | {1000 * seconds:.0f} | {seconds / best['import typer']:.2f} |")


def scale() -> None:
    print("| Rows | Run | Requests | Seconds | CPU ms a row | Peak MB |")
    print("|---:|---|---:|---:|---:|---:|")
    for count in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder, fake_provider() as url:
            rows = write_rows(Path(folder, "rows.jsonl"), count)
            command = ["score", rows, "--judge", f"openai/judge@{url}", "--concurrency", 64]
            for label in ("first", "again"):
                before = request_count(url)
                done = run(
                    *(sys.executable, "-m", "judgekit", *command, "--out", f"{folder}/out.jsonl"),
                    JUDGEKIT_CACHE_DIR=folder,
                )
                requests, each = request_count(url) - before, 1000 * done.cpu / count
                print(
                    f"| {count:,} | {label} | {requests:,} | {done.seconds:.0f} | {each:.2f} "
                    f"| {done.megabytes:.0f} |"
                )


if __name__ == "__main__":
    for part in (cpu, faithfulness, throughput, start, scale):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
            print(flush=True)
