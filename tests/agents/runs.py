"""Invented runs of a support agent."""

import json


def call(name, id_="c1", **arguments):
    return {
        "id": id_,
        "type": "function",
        "function": {"name": name, "arguments": json.dumps(arguments)},
    }


def step(*calls, text=None):
    return {"role": "assistant", "content": text, "tool_calls": list(calls)}


def result(text, id_="c1"):
    return {"role": "tool", "tool_call_id": id_, "content": text}


def refund_run(order=7, found="Order 7 cost 20 euros."):
    return [
        {"role": "system", "content": "Refund only after the user confirms."},
        {"role": "user", "content": f"Please refund order {order}."},
        step(call("look_up", order=order), call("stock", "c2", item="mug")),
        result(found),
        result("In stock.", "c2"),
        {"role": "assistant", "content": "That is 20 euros. Shall I?"},
        {"role": "user", "content": "Yes, I confirm"},
        step(call("refund", order=order, amount=20)),
        result("Done."),
        {"role": "assistant", "content": "It is refunded."},
        {"role": "user", "content": "Thanks. ###STOP###"},
    ]


def steps_reply(*sound):
    found = [{"step": n, "reason": f"Reason {n}.", "sound": s} for n, s in enumerate(sound, 1)]
    return json.dumps({"steps": found})
