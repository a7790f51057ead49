"""Stand-ins for a memory's models. They prove plumbing, and nothing about any prompt."""

import base64
import io
import json
import re
import zlib

from PIL import Image

from tests.support.provider import Choice

LENGTH = 64


def embedding_reply(vectors):
    data = [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]
    return Choice(body={"object": "list", "data": data, "usage": {"prompt_tokens": 7}})


def counted_words(text):
    vector = [0] * LENGTH
    for word in re.findall(r"\w{4,}", text.lower()):
        vector[zlib.crc32(word.encode()) % LENGTH] += 1
    return vector


def text_embedder(call):
    return embedding_reply(map(counted_words, call.body["input"]))


def joint_embedder(call):
    """A picture is its mean colour, and a text is its words."""

    def vector(text):
        if not text.startswith("data:image/"):
            return [0, 0, 0, *counted_words(text)]
        picture = Image.open(io.BytesIO(base64.b64decode(text.partition(",")[2])))
        return [*picture.convert("RGB").resize((1, 1)).getpixel((0, 0)), *[0] * LENGTH]

    return embedding_reply(map(vector, call.body["input"]))


def between(tag, prompt):
    return re.findall(rf"<{tag}(?:-\w+)?>\n(.*?)\n</{tag}", prompt, re.DOTALL)


def helper_reply(prompt):
    """One object that answers every step of every built-in memory."""
    text = " ".join(between("(?:text|chat|question|new_part|later)", prompt))
    words = sorted(set(re.findall(r"[a-z]{5,}", text.lower())) - {"assistant"}, key=len)[::-1][:4]
    return json.dumps(
        {
            "keywords": words,
            "context": "A chat.",
            "summary": " ".join(words),
            "route": "document",
            "importance": 5,
            "search": [text[:200]],
            "links": [1],
            "continues": len(text) % 2 == 0,
            "profile": "Talkative.",
            "facts": words[:1],
            "topics": [{"summary": " ".join(words), "keywords": words}],
        }
    )


def stand_in(messages):
    """A model that does a memory's steps, and declines every question."""
    content = messages[-1]["content"]
    asks_for_json = isinstance(content, str) and "one JSON object" in content
    return helper_reply(content) if asks_for_json else "Not mentioned."
