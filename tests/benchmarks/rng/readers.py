"""Players that get nothing but the messages. They show that the chat holds enough to win with."""

import base64
import io
import re
from functools import lru_cache
from string import ascii_lowercase, ascii_uppercase

import numpy as np
from PIL import Image


def parts(messages, kind):
    contents = (message["content"] for message in messages if message["role"] == "user")
    lists = ([{"type": "text", "text": c}] if isinstance(c, str) else c for c in contents)
    found = [part[kind] for each in lists for part in each if part["type"] == kind]
    return found if kind == "text" else [part["url"] for part in found]


def picture(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def text_boards(messages):
    """Each board as a dict from a card's name to its face, `*` or nothing."""
    return [
        {
            line[0] + ascii_uppercase[column]: cell.strip()
            for line in board.splitlines()[1:]
            for column, cell in enumerate(re.findall(r"\[(.*?)\]", line))
        }
        for board in re.findall(r"```\n(.*?)\n```", "\n".join(parts(messages, "text")), re.S)
    ]


def remember(boards, aid=False):
    """The optimal policy, from every board shown so far."""
    now = boards[-2 if aid else -1]
    down = [name for name, card in now.items() if card == "*"]
    known = {n: c for board in boards for n, c in board.items() if c not in ("*", "") and n in down}
    up = [card for card in now.values() if card not in ("*", "")]
    wanted = up or [card for card in known.values() if list(known.values()).count(card) > 1]
    choices = [name for name, card in known.items() if card in wanted[:1]]
    return f"Action: {(choices or [name for name in down if name not in known])[0]}"


def text_reader(messages):
    return remember(text_boards(messages), aid="memory aid" in messages[0]["content"])


def tiles(image, rows, columns):
    """Every card of a themed board, at whatever scale the picture has, as 12×12 pixels."""
    scale = np.tile(np.divide(image.size, (28 + 68 * columns, 28 + 68 * rows)), 2)
    corners = [(32 + 68 * c, 32 + 68 * r) for r in range(rows) for c in range(columns)]
    boxes = [tuple(scale * (x, y, x + 56, y + 56)) for x, y in corners]
    return np.array([image.resize((12, 12), box=box) for box in boxes], float)


def picture_reader(rows, columns):
    """Tells faces apart by their pixels. The first picture shows it what a card's back is."""
    looks = []

    def name(tile):
        if tile.min() > 190 and tile.std() < 15:
            return ""
        for index, look in enumerate(looks):
            if np.sqrt(((tile - look) ** 2).mean()) < 11:
                return str(index) if index else "*"
        looks.append(tile)
        return name(tile)

    @lru_cache(None)
    def board(url):
        names = [r + c for r in ascii_lowercase[:rows] for c in ascii_uppercase[:columns]]
        return dict(zip(names, map(name, tiles(picture(url), rows, columns)), strict=True))

    return lambda messages: remember([board(url) for url in parts(messages, "image_url")])


def wall_follower(messages):
    """Keeps its right hand on the wall. It sees a wall ahead only as a picture with no floor."""
    floor = picture(parts(messages[-1:], "image_url")[0]).getpixel((256, 280))
    if "You moved" in parts(messages[-1:], "text")[0]:
        return "Action: turn_right"
    is_open = abs(np.subtract(floor, (53, 46, 37))).max() < 6
    return "Action: move_forward" if is_open else "Action: turn_left"


class Scripted:
    """Gives these replies in turn, the last for ever, and keeps what it was sent."""

    def __init__(self, *replies, name="scripted"):
        self.replies, self.name, self.sent = replies, name, []

    def __call__(self, messages):
        self.sent.append(messages)
        reply = self.replies[min(len(self.sent), len(self.replies)) - 1]
        return reply(messages) if callable(reply) else reply


def flips(*names, name="scripted"):
    return Scripted(*(f"Thought: secret plan.\nAction: {each}" for each in names), name=name)
