"""Time the reading of simulated agents' runs of 30 spans each, as OTLP JSON Lines.

python benchmarks/speed/traces.py [RUNS] [genai|openinference]
"""

import json
import random
import sys
import tempfile
from pathlib import Path

from processes import measure

LIMIT_SECONDS, LIMIT_MB = 60, 1000
CALLS = 14  # With a call of the model before each, the answer and the root, that is 30 spans.
# A command reads its table several times.
READ = """import sys
from judgekit.datasets import read_table
table = read_table(sys.argv[1])
for _ in range(3):
    assert sum(len(row.values["messages"]) for row in table) == int(sys.argv[2])
"""


def genai_model(history: list[dict], reply: dict) -> dict[str, str]:
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps(history),
        "gen_ai.output.messages": json.dumps([reply]),
    }


def openinference_model(history: list[dict], reply: dict) -> dict[str, str]:
    attributes = {"openinference.span.kind": "LLM"}
    for side, messages in (("input", history), ("output", [reply])):
        for number, message in enumerate(messages):
            key, (part,) = f"llm.{side}_messages.{number}.message", message["parts"]
            attributes[f"{key}.role"] = message["role"]
            if part["type"] == "tool_call":
                call = f"{key}.tool_calls.0.tool_call"
                attributes[f"{call}.id"] = part["id"]
                attributes[f"{call}.function.name"] = part["name"]
                attributes[f"{call}.function.arguments"] = part["arguments"]
            elif part["type"] == "text":
                attributes[f"{key}.content"] = part["content"]
            else:
                attributes[f"{key}.tool_call_id"] = part["id"]
                attributes[f"{key}.content"] = part["response"]
    return attributes


def write_runs(path: Path, count: int, convention: str) -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(5000)]
    model = {"genai": genai_model, "openinference": openinference_model}[convention]

    def text(length: int) -> str:
        return " ".join(rng.choices(words, k=length))

    def said(role: str, **part: str) -> dict:
        return {"role": role, "parts": [part]}

    with path.open("w", encoding="utf-8") as file:
        for run in range(count):
            steps = [{"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "helper"}]
            history = [said("user", type="text", content=text(20))]
            for number in range(CALLS):
                id_, arguments, result = f"c{number}", json.dumps({"query": text(3)}), text(20)
                call = said("assistant", type="tool_call", id=id_, name="find", arguments=arguments)
                steps.append(model(history, call))
                tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "find"}
                tool["gen_ai.tool.call.arguments"] = arguments
                steps.append(tool | {"gen_ai.tool.call.result": result})
                history += [call, said("tool", type="tool_call_response", id=id_, response=result)]
            steps.append(model(history, said("assistant", type="text", content=text(30))))
            spans = [span(run, number, attributes) for number, attributes in enumerate(steps)]
            file.write(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}) + "\n")


def span(run: int, number: int, attributes: dict[str, str]) -> dict:
    start = (1_700_000_000 + number) * 10**9
    return {
        "traceId": f"{run + 1:032x}",
        "spanId": f"{number + 1:016x}",
        "parentSpanId": f"{1:016x}" if number else "",
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + 10**8),
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
    }


def main() -> int:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    convention = sys.argv[2] if len(sys.argv) > 2 else "genai"
    with tempfile.TemporaryDirectory() as folder:
        write_runs(path := Path(folder, "spans.jsonl"), count, convention)
        parse = f"import json\nfor line in open({str(path)!r}): json.loads(line)"
        _, parsing, _ = measure(["-c", parse])
        clock, cpu, peak = measure(["-c", READ, path, count * (2 * CALLS + 2)])
        print(f"{count:,} runs, {path.stat().st_size / 1e6:.0f} MB, parsed in {parsing:.1f} s")
    print(f"{'seconds':>9}{'CPU':>7}{'÷ parsing':>11}{'peak MB':>9}")
    print(f"{clock:9.1f}{cpu:7.1f}{cpu / parsing:11.1f}{peak:9.0f}")
    return int(cpu > LIMIT_SECONDS or peak > LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())
