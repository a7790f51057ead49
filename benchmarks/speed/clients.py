"""One client's run against the fake provider: `clients.py NAME URL ROWS CONCURRENCY`.

Each peer runs this file in its own environment, with its own prompt. Every client reads rows of 300
words from a file, and writes each row with its grade to another. After a warm-up that pays for
imports, it prints the CPU seconds and wall seconds of the rows, as JSON.
"""

import asyncio
import json
import os
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from rows import write_rows

Row = tuple[str, str, str]
Client = Callable[[Path], Awaitable[object]]
NAME, URL, ROWS, CONCURRENCY = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
SCRATCH = tempfile.TemporaryDirectory()


def read_rows(path: Path) -> Iterator[Row]:
    with path.open(encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            yield row["question"], row["prediction"], row["reference"]


def pooled(call: Callable[[Row], Awaitable[object]]) -> Client:
    async def client(path: Path) -> None:
        queue = read_rows(path)

        async def work() -> None:
            for row in queue:
                print(json.dumps([*row, await call(row)]), file=out)

        with path.with_suffix(".out.jsonl").open("w", encoding="utf-8") as out:
            await asyncio.gather(*(work() for _ in range(CONCURRENCY)))

    return client


def bare_request(row: Row) -> dict[str, Any]:
    """A request of the size and shape that judgekit sends."""
    fields = {"reason": {"type": "string"}, "score": {"type": "integer", "enum": [*range(6)]}}
    schema = {"name": "Grade", "strict": True, "schema": {"type": "object", "properties": fields}}
    messages = [
        {"role": "system", "content": "Grade with care. " * 37},
        {"role": "user", "content": "Weigh the answer. " * 60 + "\n".join(row)},
    ]
    response_format = {"type": "json_schema", "json_schema": schema}
    return {"messages": messages, "response_format": response_format, "temperature": 0}


def aiohttp() -> Client:
    from aiohttp import ClientSession, TCPConnector

    connections = ClientSession(connector=TCPConnector(limit=0))
    closing.append(connections.close)

    async def call(row: Row) -> object:
        request = {"model": "judge", **bare_request(row)}
        async with connections.post(f"{URL}/chat/completions", json=request) as response:
            return json.loads((await response.json())["choices"][0]["message"]["content"])

    return pooled(call)


def litellm() -> Client:
    from litellm import acompletion

    async def call(row: Row) -> object:
        reply = await acompletion("openai/judge", api_base=URL, api_key="none", **bare_request(row))
        return json.loads(reply.choices[0].message.content)

    return pooled(call)


def judgekit(*flags: str, judge: str = f"openai/judge@{URL}", rubric: str = "mmrc") -> Client:
    """The command line, with its cache, its checks and its summary."""
    from judgekit.cli import app

    os.environ["JUDGEKIT_CACHE_DIR"] = SCRATCH.name

    async def client(path: Path) -> None:
        command = ["score", str(path), "--rubric", rubric, "--judge", judge, *flags]
        command += ["--concurrency", str(CONCURRENCY), "--out", str(path.with_suffix(".out.jsonl"))]
        with redirect_stdout(sys.stderr):
            assert await asyncio.to_thread(app, command, standalone_mode=False) == 0

    return client


def judgekit_on_openai() -> Client:
    os.environ.update(OPENAI_BASE_URL=URL, OPENAI_API_KEY="none")

    async def never_imported() -> None:
        assert "litellm" not in sys.modules

    closing.append(never_imported)
    return judgekit(judge="gpt-5.6-luna")


def passages_of(row: Row) -> list[str]:
    return [row[2]]


def ragas() -> Client:
    from openai import AsyncOpenAI
    from ragas.llms import llm_factory
    from ragas.metrics.collections import Faithfulness

    metric = Faithfulness(llm_factory("judge", client=AsyncOpenAI(base_url=URL, api_key="none")))

    async def call(row: Row) -> object:
        return float((await metric.ascore(row[0], row[1], passages_of(row))).value)

    return pooled(call)


def deepeval() -> Client:
    from deepeval.metrics import FaithfulnessMetric
    from deepeval.models import OpenAIModel
    from deepeval.test_case import LLMTestCase

    model = OpenAIModel("gpt-4o-mini", api_key="none", base_url=URL)

    async def call(row: Row) -> object:
        case = LLMTestCase(input=row[0], actual_output=row[1], retrieval_context=passages_of(row))
        return float(await FaithfulnessMetric(model=model).a_measure(case, _show_indicator=False))

    return pooled(call)


def autoevals() -> Client:
    from autoevals import Factuality
    from openai import AsyncOpenAI

    judge = Factuality(model="judge", client=AsyncOpenAI(base_url=URL, api_key="none"))

    async def call(row: Row) -> object:
        result = await judge.eval_async(input=row[0], output=row[1], expected=row[2])
        return float(result.score)

    return pooled(call)


def inspect_ai() -> Client:
    from inspect_ai import Task, eval_async
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, get_model
    from inspect_ai.scorer import model_graded_qa
    from inspect_ai.solver import solver

    @solver
    def recorded() -> Any:
        async def solve(state: Any, generate: Any) -> Any:
            state.output = ModelOutput.from_content("recorded", state.metadata["answer"])
            return state

        return solve

    async def client(path: Path) -> None:
        batch = read_rows(path)
        samples = [Sample(input=q, target=ref, metadata={"answer": a}) for q, a, ref in batch]
        model = get_model("openai-api/fake/judge", base_url=URL, api_key="none", memoize=False)
        task = Task(samples, solver=recorded(), scorer=model_graded_qa())
        logs = await eval_async(task, model, max_connections=CONCURRENCY, log_dir=SCRATCH.name)
        assert logs[0].status == "success", logs[0].error

    return client


CLIENTS: dict[str, Callable[[], Client]] = {
    "aiohttp": aiohttp,
    "judgekit": judgekit,
    "judgekit, OpenAI's own model": judgekit_on_openai,
    "judgekit faithfulness": lambda: judgekit(
        "--column", "passages=reference", rubric="faithfulness"
    ),
    "ragas": ragas,
    "deepeval": deepeval,
    "autoevals": autoevals,
    "litellm": litellm,
    "judgekit via litellm": lambda: judgekit("--transport", "litellm"),
    "inspect-ai": inspect_ai,
}
closing: list[Callable[[], Awaitable[None]]] = []


async def main() -> None:
    client = CLIENTS[NAME]()
    await client(write_rows(Path(SCRATCH.name, "warm-up.jsonl"), 20, seed=1))
    batch = write_rows(Path(SCRATCH.name, "rows.jsonl"), ROWS)
    cpu, wall = time.process_time(), time.perf_counter()
    await client(batch)
    # Work that a client leaves to background tasks is part of its cost.
    wall = time.perf_counter() - wall
    await asyncio.sleep(0.5)
    print(json.dumps({"cpu": time.process_time() - cpu, "wall": wall}))
    for close in closing:
        await close()


asyncio.run(main())
