"""Agents' runs are read as they were recorded, with one row for each."""

import base64
import json
import shutil
from pathlib import Path

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgekit
from judgekit import DataError
from judgekit.core.types import Cause
from judgekit.datasets import as_table, no_picture, read_chat, read_table

RECORDED = Path(__file__).parent / "traces"
SAMPLES = Path(__file__).parents[2] / "benchmarks/samples/agents"
WITH_TEXT = sorted({*RECORDED.glob("*.json*")} - {RECORDED / "agents-spans-responses.jsonl"})
QUESTION, ANSWER = "Weather in Oslo and Atlantis?", "Oslo is 4C; Atlantis is unknown."
WEATHER = [
    [("weather", {"city": "Oslo"}, "4C"), ("weather", {"city": "Atlantis"}, "failed")],
    ANSWER,
]


def steps_in(messages):
    return [
        [(c.name, c.arguments, "failed" if c.error else c.result) for c in m.tool_calls] or m.text
        for m in messages
        if m.role == "assistant"
    ]


def chat(row):
    return read_chat(row.values["messages"], no_picture)


def steps(data):
    return [steps_in(chat(row)) for row in as_table(data)]


def lines(name):
    return [json.loads(line) for line in (RECORDED / name).read_text().splitlines()]


def spans_in(name):
    resources = [resource for line in lines(name) for resource in line["resourceSpans"]]
    return [span for each in resources for scope in each["scopeSpans"] for span in scope["spans"]]


def attributes_of(span):
    return {each["key"]: next(iter(each["value"].values())) for each in span["attributes"]}


def save(document, name="a.json"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(json.dumps(document))
    return name


def pairs(values):
    texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in values.items()}
    return [{"key": key, "value": {"stringValue": text}} for key, text in texts.items()]


def span(number, attributes, parent=None, trace="t", **more):
    return {
        "traceId": trace,
        "spanId": f"s{number}",
        "parentSpanId": f"s{parent}" if parent else "",
        "startTimeUnixNano": str(number * 10**9),
        "endTimeUnixNano": str(number * 10**9 + 10**8),
        "attributes": pairs({f"gen_ai.{key}": value for key, value in attributes.items()}),
        **more,
    }


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def say(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def call(*calls):
    parts = [{"type": "tool_call", "id": i, "name": n, "arguments": a} for i, n, a in calls]
    return {"role": "assistant", "parts": parts}


def result(id_, text):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": id_, "response": text}]}


def model(history, reply):
    return {"operation.name": "chat", "input.messages": history, "output.messages": [reply]}


def tool(name, arguments, output):
    named = {"operation.name": "execute_tool", "tool.name": name}
    return named | {"tool.call.arguments": arguments, "tool.call.result": output}


def agent(name):
    return {"operation.name": "invoke_agent", "agent.name": name}


def greeting(trace):
    return span(1, model([say("user", "Hi")], say("assistant", "Hello")), trace=trace)


def judged(path, **options):
    seen = []

    def judge(case):
        seen.append(case)
        return 1

    judgekit.evaluate(path, criteria="It is right.", judge=judge, **options)
    return seen


@pytest.mark.parametrize("path", WITH_TEXT, ids=lambda path: path.name)
def test_every_recording_shows_a_judge_the_same_run(path):
    cases = judged(path)

    assert cases
    for case in cases:
        assert (case.question, steps_in(case.messages)) == (QUESTION, WEATHER)
        assert [c.id for m in case.messages for c in m.tool_calls] == ["c1", "c2"]
        assert [m.name for m in case.messages if m.role == "assistant"] == [None, None]


def test_file_with_no_text_says_how_to_record_it():
    with pytest.raises(DataError, match=r"no message text.*to_input_list"):
        read_table(RECORDED / "agents-spans-responses.jsonl")


def test_faults_of_the_recording_fail_their_own_rows(jsonl):
    silent = span(1, {"operation.name": "chat"}, trace="silent")
    odd = greeting("odd") | {"attributes": 7}
    health_check = span(1, {}, trace="other")
    path = jsonl([otlp(greeting("good"), silent, odd, health_check), otlp(greeting("cut"))])
    path.write_text(path.read_text()[:-40])

    rows = {row.get("id"): row for row in read_table(path)}

    assert [*rows] == ["good", "silent", "odd", "cut"]
    assert rows.pop("good").error is None
    assert {row.cause for row in rows.values()} == {Cause.UNSUPPORTED}
    assert "CAPTURE_MESSAGE_CONTENT" in rows["silent"].error
    assert "line 2" in rows["cut"].error


def test_crash_without_an_answer_is_the_systems_failure():
    root = span(1, agent("a"), status={"code": 2, "message": "Too many turns"})
    asked = span(2, model([say("user", "Hi")], call(("c", "f", {}))), 1)

    (row,) = as_table([otlp(root, asked)])

    assert (row.error, row.cause) == ("Too many turns", Cause.UPSTREAM)


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=3)),
    st.sampled_from(["own", "reused", "none"]),
    st.sampled_from([1, 2, 100]),
    st.randoms(use_true_random=False),
)
def test_run_survives_shuffling_reused_ids_and_a_short_history(turns, ids, window, random):
    spans, earlier, expected = [span(1, agent("a"))], [], []

    def add(attributes, **more):
        spans.append(span(len(spans) + 1, attributes, 1, **more))

    def history():
        return [say("user", "Go"), *(message for turn in earlier[-window:] for message in turn)]

    for number, turn in enumerate(turns):
        names = {"own": f"c{number}-{{}}", "reused": "c{}", "none": ""}[ids]
        calls = [(names.format(i) or None, "f", {"n": n}) for i, (n, _) in enumerate(turn)]
        add(model(history(), call(*calls)))
        earlier.append([call(*calls)])
        expected.append([])
        for (id_, name, arguments), (_, fails) in zip(calls, turn, strict=True):
            text = f"result {len(spans)}"
            add(tool(name, arguments, text), status={"code": 2 if fails else 0})
            earlier[-1].append(result(id_, text))
            expected[-1].append((name, arguments, "failed" if fails else text))
    add(model(history(), say("assistant", "Done")))
    random.shuffle(spans)
    cut = random.randrange(len(spans))

    (row,) = as_table([otlp(*spans[:cut]), otlp(*spans[cut:]), otlp(spans[0])])

    assert steps_in(chat(row)) == [*expected, "Done"]
    assert [m.text for m in chat(row) if m.role == "user"] == ["Go"]


def test_user_who_says_the_same_thing_twice_is_heard_twice():
    said = [say(role, text) for _ in range(3) for role, text in (("user", "Yes"), ("model", "OK?"))]
    spans = [span(n, model(said[:n], said[n])) for n in (1, 3, 5)]

    (row,) = as_table([otlp(*spans)])

    assert [m.text for m in chat(row)] == ["Yes", "OK?"] * 3


def test_sub_agent_keeps_its_name_and_speaks_before_its_result():
    asked, delegated = say("user", "Plan a trip"), call(("c", "ask", {"q": "Rain?"}))
    spans = [
        span(1, agent("planner")),
        span(2, model([asked], delegated), 1),
        span(3, tool("ask", {"q": "Rain?"}, "Dry"), 1),
        span(4, agent("forecaster"), 3),
        span(5, model([say("user", "Rain?")], say("assistant", "Dry")), 4),
        span(6, model([asked, delegated, result("c", "Dry")], say("assistant", "Go")), 1),
    ]

    (row,) = as_table([otlp(*spans)])

    assert [(m.role, m.name, m.text) for m in chat(row)] == [
        ("user", None, "Plan a trip"),
        ("assistant", "planner", ""),
        ("user", "ask", "Rain?"),
        ("assistant", "forecaster", "Dry"),
        ("tool", None, "Dry"),
        ("assistant", "planner", "Go"),
    ]


def test_a_retried_tool_is_one_call_with_its_last_outcome():
    asked, called = say("user", "Refund it"), call(("c", "refund", {}))
    attempt = {"tool.call.id": "c"}
    spans = [
        span(1, model([asked], called)),
        span(2, tool("refund", {}, "") | attempt, status={"code": 2, "message": "503"}),
        span(3, tool("refund", {}, "Paid") | attempt),
        span(4, model([asked, called, result("c", "Paid")], say("assistant", "Done"))),
    ]

    (row,) = as_table([otlp(*spans)])

    assert steps_in(chat(row)) == [[("refund", {}, "Paid")], "Done"]
    assert chat(row)[2].result_of.error is None


def test_an_evaluator_is_no_part_of_the_run():
    evaluator = span(2, {}) | {"attributes": pairs({"openinference.span.kind": "EVALUATOR"})}
    grading = span(3, model([say("user", "Expected: SECRET")], say("assistant", "Wrong")), 2)

    (row,) = as_table([otlp(greeting("t"), evaluator, grading)])

    assert [message.text for message in chat(row)] == ["Hi", "Hello"]


TRIP = [say("user", "Plan a trip"), say("assistant", "Go to Oslo")]


def two_calls(prompt, reply="Trip plans", returned=None, first=False, **more):
    """A trace in which `TRIP` is one call of a model, and `prompt` is given to another."""
    root = span(1, agent("a"))
    if returned:
        root["attributes"] = pairs({"openinference.span.kind": "AGENT", "output.value": returned})
    other = model(prompt, say("assistant", reply)) | {"request.model": "tiny"}
    main = model(TRIP[:1], TRIP[1]) | {"request.model": "large"}
    return [otlp(root, span(3, main, 1), span(2 if first else 4, other, 1, **more))]


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize(
    "prompt",
    [
        [say("system", "Write a short title for this chat."), *TRIP],
        [say("user", "Generate a 3-5 word title summarizing the chat history:\nPlan a trip")],
        [*TRIP, say("user", "Summarize this conversation in a title.")],
    ],
)
def test_call_that_writes_the_chats_title_is_left_out(prompt, first, caplog):
    (row,) = as_table(two_calls(prompt, first=first))

    assert [message.text for message in chat(row)] == ["Plan a trip", "Go to Oslo"]
    assert row.get("model") == "large"
    assert "chat's title" in caplog.text


def test_failure_to_write_a_title_does_not_fail_the_run():
    (row,) = as_table(two_calls([say("user", "Title this chat.")], "", status={"code": 2}))

    assert (row.error, chat(row)[-1].text) == (None, "Go to Oslo")


def test_call_after_the_answer_that_the_run_returned_is_left_out():
    data = two_calls([say("user", "Gib diesem Gespräch einen Namen.")], returned="Go to Oslo")

    assert steps(data) == [["Go to Oslo"]]


@pytest.mark.parametrize(
    ("request_", "returned"),
    [("Suggest a title for my essay.", None), ("Give this chat a title.", "Trip plans")],
)
def test_title_that_the_user_asked_for_is_an_answer(request_, returned):
    data = two_calls([*TRIP, say("user", request_)], returned=returned)

    assert steps(data) == [["Go to Oslo", "Trip plans"]]


def test_tool_that_ran_after_the_answer_stays_in_the_run():
    data = two_calls([say("user", "Tidy up.")], "Tidied", returned="Go to Oslo")
    data.append(otlp(span(5, tool("delete", {}, "Gone"), 1)))

    assert steps(data) == [["Go to Oslo", "Tidied", [("delete", {}, "Gone")]]]


def test_half_of_a_surrogate_pair_does_not_damage_its_line():
    cut = span(1, model([say("user", "Hi")], say("assistant", "Hello")), name="\ud83d")

    assert steps(save(otlp(cut), "a.jsonl")) == [["Hello"]]


def test_a_run_that_died_inside_a_sub_agent_has_failed():
    spans = [
        span(2, model([say("user", "Plan a trip")], call(("c", "ask", {}))), 1),
        span(4, agent("forecaster"), 3),
        span(5, model([say("user", "Rain?")], say("assistant", "Dry")), 4),
    ]

    (row,) = as_table([otlp(*spans)])

    assert "ends inside" in row.error


def test_indexed_attributes():
    asked = {"prompt.0.role": "user", "prompt.0.content": "Hi", "completion.0.role": "assistant"}
    called = {"tool_calls.0.id": "c", "tool_calls.0.name": "f", "tool_calls.0.arguments": {"n": 1}}
    first = asked | {f"completion.0.{key}": value for key, value in called.items()}
    second = asked | {f"prompt.1.{key}": value for key, value in called.items()}
    second |= {"prompt.1.role": "assistant", "prompt.2.role": "tool", "prompt.2.content": "ok"}
    second |= {"prompt.2.tool_call_id": "c", "completion.0.content": "Done"}

    assert steps([otlp(span(1, first), span(2, second))]) == [[[("f", {"n": 1}, "ok")], "Done"]]


@pytest.mark.parametrize("as_logs", [False, True])
def test_events_on_a_span_or_in_logs(as_logs):
    calls = [{"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}]
    events = {
        "gen_ai.user.message": {"content": "Hi"},
        "gen_ai.assistant.message": {"tool_calls": calls},
        "gen_ai.tool.message": {"id": "c", "content": "ok"},
        "gen_ai.choice": {"index": 0, "message": {"content": "Done"}},
    }
    own = [{"name": name, "attributes": pairs(body)} for name, body in events.items()]
    records = [otlp(span(1, {"operation.name": "chat"}, events=[] if as_logs else own))]
    for name, body in events.items() if as_logs else ():
        log = {"traceId": "t", "spanId": "s1", "eventName": name}
        log["body"] = {"kvlistValue": {"values": pairs(body)}}
        records.insert(-1, {"resourceLogs": [{"scopeLogs": [{"logRecords": [log]}]}]})

    assert steps(records) == [[[("f", {}, "ok")], "Done"]]


def test_tempo():
    spans = spans_in("otlp-genai.jsonl")
    trace = spans[0]["traceId"]
    for each in spans:
        for key in {"traceId", "spanId", "parentSpanId"} & each.keys():
            each[key] = base64.b64encode(bytes.fromhex(each[key])).decode()
    path = save({"trace": {"batches": [{"scopeSpans": [{"spans": spans}]}]}})

    assert (steps(path), [row.get("id") for row in read_table(path)]) == ([WEATHER], [trace])


def test_jaeger():
    spans = []
    for each in spans_in("otlp-genai.jsonl"):
        tags = attributes_of(each) | {"error": each["status"].get("code") == 2}
        spans.append(
            {
                "spanID": each["spanId"],
                "references": [{"refType": "CHILD_OF", "spanID": each.get("parentSpanId")}],
                "startTime": int(each["startTimeUnixNano"]) // 1000,
                "tags": [{"key": key, "value": value} for key, value in tags.items()],
            }
        )

    assert steps(save({"data": [{"traceID": "t", "spans": spans}], "errors": None})) == [WEATHER]


def phoenix_spans():
    for each in spans_in("otlp-openinference.jsonl"):
        attributes = attributes_of(each)
        yield {
            "context": {"trace_id": each["traceId"], "span_id": each["spanId"]},
            "name": each["name"],
            "parent_id": each.get("parentSpanId"),
            "span_kind": attributes.pop("openinference.span.kind"),
            "start_time": pandas.Timestamp(int(each["startTimeUnixNano"]) // 1000, unit="us"),
            "status_code": "ERROR" if each["status"]["code"] == 2 else "OK",
            "attributes": attributes,
        }


def exported(records, suffix):
    """A table as a tool writes it, with nested values as text unless the format is JSON Lines."""
    frame = pandas.DataFrame(records)
    if suffix == "jsonl":
        frame.to_json("a.jsonl", orient="records", lines=True, date_format="iso", date_unit="us")
    elif suffix == "csv":
        frame.to_csv("a.csv", index=False)
    else:
        frame.map(lambda v: json.dumps(v) if type(v) in (dict, list) else v).to_parquet("a.parquet")
    return f"a.{suffix}"


def test_phoenix_trace():
    spans = [each | {"start_time": str(each["start_time"])} for each in phoenix_spans()]

    assert steps(save([{"traceId": "t", "spans": spans}])) == [WEATHER] * 2


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_phoenix_data_frame(suffix):
    records = []
    for each in phoenix_spans():
        record = each | {f"context.{key}": value for key, value in each.pop("context").items()}
        for key, value in record.pop("attributes").items():
            column, is_listed, rest = key.partition("_messages.")
            if not is_listed:
                record[f"attributes.{key}"] = value
                continue
            number, _, name = rest.partition(".")
            record.setdefault(f"attributes.{column}_messages", {}).setdefault(number, {})
            record[f"attributes.{column}_messages"][number][name] = value
        records.append({k: [*v.values()] if type(v) is dict else v for k, v in record.items()})

    assert steps(exported(records, suffix)) == [WEATHER] * 2


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_langsmith_export(suffix):
    assert steps(exported(lines("langsmith-runs.jsonl")[::-1], suffix)) == [WEATHER]


def test_langchain_messages_in_nested_runs():
    def message(kind, **kwargs):
        return {"lc": 1, "type": "constructor", "id": ["langchain", kind], "kwargs": kwargs}

    asked = message("HumanMessage", content="Hi")
    called = message("AIMessage", content="", tool_calls=[{"id": "c", "name": "f", "args": {}}])
    returned = message("ToolMessage", content="no", tool_call_id="c", status="error")
    done = message("AIMessageChunk", content="Done")
    children = [
        {"id": n, "run_type": "llm", "inputs": {"messages": [history]}}
        | {"outputs": {"generations": [[{"text": "", "message": reply}]]}}
        for n, history, reply in (("a", [asked], called), ("b", [asked, called, returned], done))
    ]
    root = {"id": "r", "name": "LangGraph", "run_type": "chain", "child_runs": children}

    assert steps(save(root)) == [[[("f", {}, "failed")], "Done"]]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_langfuse_export(suffix):
    records = []
    for each in spans_in("otlp-langfuse.jsonl"):
        record = {k.rpartition(".")[2]: v for k, v in attributes_of(each).items()}
        record |= {"id": each["spanId"], "trace_id": "t", "name": each["name"]}
        record["type"] = record["type"].upper()
        record["parent_observation_id"] = each.get("parentSpanId", "")
        record["start_time"] = str(pandas.Timestamp(int(each["startTimeUnixNano"])))
        records.append(record)

    assert steps(exported(records, suffix)) == [WEATHER]


def test_langfuse_trace_whose_model_calls_hold_no_chat():
    observations = [
        {"type": "TOOL", "name": "cancel", "input": {"id": 8}, "output": "cancelled 8"},
        {"type": "GENERATION", "input": "cancelled 8", "output": "Done."},
    ]
    trace = {"id": "t", "input": "Cancel 7.", "output": "Done.", "sessionId": "s"}
    trace["observations"] = [o | {"id": o["type"], "traceId": "t"} for o in observations]
    table = read_table(save(trace | {"scores": [{"name": "helpful", "value": 0}]}))

    (row,) = table
    assert [m.text for m in chat(row)] == ["Cancel 7.", "", "cancelled 8", "Done."]
    assert (table.scores, row.get("helpful"), row.get("session_id")) == (("helpful",), 0, "s")


def test_atif_with_a_sub_agent_and_a_continuation_in_other_files():
    def trajectory(name, *steps, **more):
        return {"schema_version": "ATIF-v1.8", "agent": {"name": name}, "steps": steps, **more}

    asked = {"source": "user", "message": "Hi"}
    returned = {"source_call_id": "c", "content": "ok"}
    returned["subagent_trajectory_ref"] = [{"trajectory_path": "a-sub.json"}]
    called = {"source": "agent", "message": "", "observation": {"results": [returned]}}
    called["tool_calls"] = [{"tool_call_id": "c", "function_name": "ask", "arguments": {}}]
    done = {"source": "agent", "message": "Done"}
    save(trajectory("main", asked, called, continued_trajectory_ref="c.json"), "runs/b.json")
    save(trajectory("aide", {"source": "agent", "message": "Found"}), "runs/a-sub.json")
    save(trajectory("main", asked | {"is_copied_context": True}, done), "runs/c.json")

    (row,) = read_table("runs")

    assert steps_in(chat(row)) == [[("ask", {}, "ok")], "Found", "Done"]
    assert [m.name for m in chat(row)] == [None, "main", "aide", None, "main"]


@pytest.mark.parametrize("path", ["whole.json", "split", "split/results.json"])
def test_tau2(path):
    actions = [{"name": "f", "arguments": {"n": 1}}, {"name": "reboot", "requestor": "user"}]
    task = {"id": "7", "user_scenario": "SECRET", "evaluation_criteria": {"actions": actions}}
    results = {"tasks": [task], "info": {"agent_info": {"llm": "m"}}}
    results["info"]["environment_info"] = {"policy": "Be kind."}
    messages = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "tool_calls": [{"id": "c", "name": "f", "arguments": {"n": 2}}]},
        {"role": "tool", "tool_messages": [{"role": "tool", "id": "c", "error": True}]},
    ]
    run = {"id": "r", "task_id": "7", "trial": 0, "termination_reason": "user_stop"}
    run |= {"start_time": "", "messages": messages, "reward_info": {"reward": 0.0}}
    save(results | {"simulations": [run]}, "whole.json")
    save(results, "split/results.json")
    save(run, "split/simulations/r.json")

    (row,) = read_table(path)

    assert (chat(row)[0].text, steps_in(chat(row))) == ("Be kind.", [[("f", {"n": 2}, "failed")]])
    assert (row.get("expected_calls"), row.get("reward"), row.get("model")) == (actions[:1], 0, "m")
    assert "SECRET" not in json.dumps(row.values)


def test_inspect_agent_has_its_tools_and_trials():
    rows = list(read_table(RECORDED.parent / "tools/inspect.eval"))

    assert {row.get("trial") for row in rows} == {1, 2}
    assert len({row.get("task_id") for row in rows}) == len(rows) / 2
    assert any(row.get("tools") for row in read_table(RECORDED.parent / "tools/inspect.json"))


def test_folder_joins_a_trace_from_several_files(cli):
    for number, line in enumerate(lines("otlp-genai.jsonl")):
        save(line, f"runs/{number % 2}/{number}.json")
    save({"retries": 3}, "runs/config.json")
    Path("runs/z.json").write_text('{"resourceSpans": [')

    good, damaged = sorted(read_table("runs"), key=lambda row: row.get("id"))

    assert steps_in(chat(good)) == WEATHER
    assert (damaged.get("id"), damaged.cause) == ("z", Cause.UNSUPPORTED)
    assert cli("score", "runs", "--rubric", "exact").stderr.count("'reference'") == 1


@pytest.mark.parametrize("out", ["out.jsonl", "out.csv"])
def test_results_file_reads_back_the_same(out):
    shutil.copytree(RECORDED, "runs")

    first = judged("runs", out=out)
    again = judged(out)

    assert first
    assert {c.id: c.messages for c in again} == {c.id: c.messages for c in first}


def test_log_of_replies_is_not_taken_for_one_run():
    reply = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Hi"}]}

    assert len(list(as_table([reply, reply]))) == 2


def test_sample_spans_are_one_of_the_sample_runs():
    runs = {row.get("id"): row for row in read_table(SAMPLES / "runs.jsonl")}

    (row,) = read_table(SAMPLES / "spans.jsonl")

    assert row.get("messages") == runs["refund-1"].get("messages")
    assert all(len(steps_in(chat(run))) == len(run.get("human_steps")) for run in runs.values())


@pytest.mark.parametrize(
    ("name", "count"), [("tau-bench", 124), ("agent-steps", 155), ("who-and-when", 64)]
)
def test_public_runs_open(public_data, name, count):
    assert [row.error for row in read_table(public_data(name))] == [None] * count


def test_tau_bench_keeps_every_result_with_its_call(public_data):
    path = public_data("tau-bench/airline.json")
    table = read_table(path)

    assert table.scores == ("reward",)
    for row, run in zip(table, json.loads(path.read_text()), strict=True):
        results = [m["content"] for m in run["traj"] if m["role"] == "tool"]
        calls = [each for message in chat(row) for each in message.tool_calls]
        assert row.get("id") == f"{run['task_id']}-{run['trial']}"
        assert [each.error or each.result for each in calls] == results
        assert [bool(each.error) for each in calls] == [r.startswith("Error") for r in results]
        assert len(row.get("expected_calls")) == len(run["info"]["task"]["actions"])
