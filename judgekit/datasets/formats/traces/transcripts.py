"""Runs that were recorded whole: ATIF, tau-bench, tau2 and the Responses API's items."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from judgekit.core.errors import DataError
from judgekit.core.types import Cause, Json, Message
from judgekit.datasets.formats.samples import failure, present
from judgekit.datasets.formats.traces.payloads import read_items, read_messages, written
from judgekit.datasets.formats.traces.span import AgentRun, decoded, mapping
from judgekit.datasets.images import inside
from judgekit.datasets.textfiles import read_json

FoundRun = tuple[Any, Callable[[], AgentRun]]
"""A run's id, and a function that reads the run, so that a fault has its row."""


class LinkedFiles:
    """The files beside a recording that are parts of it, and so are no runs of their own."""

    def __init__(self, path: Path | None) -> None:
        self.folder = path.parent if path else None
        self.used: set[Path] = set()

    def read(self, name: str) -> Any:
        if self.folder is None:
            raise DataError(f"it goes on in the file {name}. Give the path of the run's own file.")
        path = inside(self.folder, name)
        if path in self.used:
            return None
        self.used.add(path)
        return read_json(path)


def is_item(record: Json) -> bool:
    """Whether it is an item that only the Responses API writes."""
    kind = str(record.get("type"))
    content = record.get("content")
    if kind == "message" and isinstance(content, list):
        return any(mapping(block).get("type") == "output_text" for block in content)
    return kind.endswith(("_call", "_call_output")) and "call_id" in record


def responses_run(items: list[Json]) -> AgentRun:
    messages = _with_errors(read_items(items, "user"), "An error occurred while")
    return AgentRun({"messages": written(messages)})


def _with_errors(messages: Sequence[Message], start: str) -> list[Message]:
    """Marks the results that begin as errors do, in a format that has no flag for them."""
    marked = []
    for message in messages:
        if message.result_of and message.text.startswith(start):
            message = replace(message, result_of=replace(message.result_of, error=message.text))
        marked.append(message)
    return marked


def is_tau(record: Json) -> bool:
    return {"task_id", "traj", "reward"} <= record.keys()


def tau(record: Json, _: LinkedFiles) -> Iterator[FoundRun]:
    yield f"{record.get('task_id')}-{record.get('trial') or 0}", partial(_tau_run, record)


def _tau_run(record: Json) -> AgentRun:
    info = mapping(record.get("info"))
    messages = _with_errors(read_messages(decoded(record["traj"])), "Error")
    values = {"messages": written(messages), "task_id": record["task_id"]}
    values["trial"] = record.get("trial") or 0
    actions = mapping(info.get("task")).get("actions")
    if actions is not None:
        values["expected_calls"] = [{"name": a["name"], "arguments": a["kwargs"]} for a in actions]
    run = AgentRun(values | present(record, (*values, "traj", "reward", "id")))
    run.scores["reward"] = record["reward"]
    if info.get("error"):
        run.error = failure(info["error"])
    return run


def is_tau2(record: Json) -> bool:
    if {"task_id", "termination_reason", "messages", "reward_info", "start_time"} <= record.keys():
        return True
    is_results = "simulations" in record or "simulation_index" in record
    return "tasks" in record and (is_results or "agent_info" in mapping(record.get("info")))


def tau2(record: Json, files: LinkedFiles) -> Iterator[FoundRun]:
    tasks = {task["id"]: task for task in record.get("tasks") or ()}
    info = mapping(record.get("info"))
    simulations = record.get("simulations") if "tasks" in record else [record]
    if not simulations and files.folder:
        paths = sorted(files.folder.glob("simulations/*.json"))
        simulations = [f"simulations/{path.name}" for path in paths]

    def run(simulation: Any) -> AgentRun:
        if isinstance(simulation, str):
            simulation = files.read(simulation)
        return _tau2_run(simulation, tasks.get(simulation["task_id"], {}), dict(info))

    for simulation in simulations or ():
        yield mapping(simulation).get("id"), partial(run, simulation)


def _tau2_run(simulation: Json, task: Json, info: Json) -> AgentRun:
    environment = mapping(info.get("environment_info"))
    logged: list[Json] = []
    for message in simulation["messages"] or ():
        logged += message.get("tool_messages") or [message]
    policy = simulation.get("policy") or environment.get("policy")
    if policy and not (logged and logged[0]["role"] == "system"):
        logged.insert(0, {"role": "system", "content": policy})
    tools = environment.get("tool_defs")
    values = {
        "id": simulation.get("id") or f"{simulation['task_id']}-{simulation.get('trial') or 0}",
        "messages": written(read_messages(logged)),
        "tools": list(tools.values()) if isinstance(tools, dict) else tools,
        "model": mapping(info.get("agent_info")).get("llm"),
    }
    for name in ("task_id", "trial", "termination_reason", "duration", "agent_cost", "reward_info"):
        values[name] = simulation.get(name)
    run = AgentRun(present(values))
    actions = mapping(task.get("evaluation_criteria")).get("actions")
    if actions is not None:
        run.values["expected_calls"] = [
            {"name": action["name"], "arguments": action.get("arguments") or {}}
            for action in actions
            if action.get("requestor", "assistant") == "assistant"
        ]
    run.scores["reward"] = mapping(simulation.get("reward_info")).get("reward")
    if simulation.get("termination_reason") == "infrastructure_error":
        run.error, run.cause = "the simulation ended in an infrastructure error", Cause.UNSUPPORTED
        run.scores["reward"] = None
    return run


def is_atif(record: Json) -> bool:
    return str(record.get("schema_version")).startswith("ATIF") and "judgekit" not in record


def atif(record: Json, files: LinkedFiles) -> Iterator[FoundRun]:
    yield record.get("trajectory_id") or record.get("session_id"), partial(_atif_run, record, files)


def _atif_run(record: Json, files: LinkedFiles) -> AgentRun:
    logged = list(_atif_messages(record, files))
    if len({message["name"] for message in logged if message["role"] == "assistant"}) < 2:
        logged = [message | {"name": None} for message in logged]
    agent = mapping(record.get("agent"))
    models = (step.get("model_name") for step in record["steps"])
    values = {
        "messages": written(read_messages(logged)),
        "tools": agent.get("tool_definitions"),
        "session_id": record.get("session_id"),
        "model": agent.get("model_name") or next(filter(None, models), None),
        "agent": agent.get("name"),
        "final_metrics": record.get("final_metrics"),
    }
    return AgentRun(present(values))


def _atif_messages(trajectory: Json, files: LinkedFiles, is_part: bool = False) -> Iterator[Json]:
    """A trajectory's messages. Context that a part copied is already in what came before it."""
    name = mapping(trajectory.get("agent")).get("name")
    inner = {each["trajectory_id"]: each for each in trajectory.get("subagent_trajectories") or ()}
    for step in trajectory["steps"]:
        if is_part and step.get("is_copied_context"):
            continue
        calls = [_atif_call(call) for call in step.get("tool_calls") or ()]
        message = {"role": step["source"], "content": step.get("message"), "tool_calls": calls}
        if step["source"] == "agent":
            message |= {"role": "assistant", "name": name}
        yield message
        for result in mapping(step.get("observation")).get("results") or ():
            for link in result.get("subagent_trajectory_ref") or ():
                part = inner.pop(link.get("trajectory_id"), None)
                if part is None and link.get("trajectory_path"):
                    part = files.read(link["trajectory_path"])
                if part:
                    yield from _atif_messages(part, files, is_part=True)
            if result.get("content") is not None or result.get("source_call_id"):
                id_ = result.get("source_call_id")
                yield {"role": "tool", "tool_call_id": id_, "content": result.get("content")}
    continuation = trajectory.get("continued_trajectory_ref")
    if continuation and (part := files.read(continuation)):
        yield from _atif_messages(part, files, is_part=True)


def _atif_call(call: Json) -> Json:
    arguments = call.get("arguments", {})
    return {"id": call.get("tool_call_id"), "name": call["function_name"], "args": arguments}
