"""What a model is shown in Matching Pairs: prompts, and the board as text or as a picture."""

import random
from functools import cache, cached_property, partial
from itertools import groupby
from string import ascii_lowercase, ascii_uppercase

from PIL import Image as Pillow
from PIL import ImageDraw

from judgekit.benchmarks.rng.drawing import BOLD, MONO, Canvas, font, jpeg, text_mask
from judgekit.benchmarks.rng.environment import RETRIES, ChatBuilder, Parts, fill
from judgekit.benchmarks.rng.episodes import NO_ACTION
from judgekit.benchmarks.rng.pairs.environment import (
    DOWN,
    GONE,
    Board,
    Cards,
    PairsEnvironment,
    PairsState,
)
from judgekit.benchmarks.rng.pairs.faces import CARD_SIZE, face, face_count
from judgekit.core.types import Image, Message
from judgekit.rubrics import role_prompt

_QUALITY = 85
_MARGIN, _PITCH = 28, CARD_SIZE + 4
_TABLE = (50, 120, 50)
_TYPE_SIZE = 36
_TYPE_WIDTH = 21.67
_LINE = 44
_PADDING = 40

_RULES, _TURN = role_prompt("pairs-rules"), role_prompt("pairs-turn")


def board_text(board: Board, cards: Cards) -> str:
    width = len(board.symbols[-1])

    def cells(contents: Cards | str) -> str:
        return "".join(f"[{content:>{width}}]" for content in contents)

    rows = (cards[start : start + board.columns] for start in range(0, len(cards), board.columns))
    lines = (f"{letter} {cells(row)}" for letter, row in zip(ascii_lowercase, rows, strict=False))
    return "\n".join([f"  {cells(ascii_uppercase[: board.columns])}", *lines])


class BoardRenderer:
    """Draws one board in one theme."""

    def __init__(self, board: Board, theme: str, seed: int, side: int | None = None) -> None:
        self._board = board
        self._theme = theme
        self._side = side
        self._numbers: dict[str, int] = {}
        if count := face_count(theme):
            drawn = random.Random(seed).sample(range(count), len(board.symbols))
            self._numbers = dict(zip(board.symbols, drawn, strict=True))

    def draw(self, cards: Cards) -> bytes:
        if self._theme == "ascii":
            return jpeg(_typeset(board_text(self._board, cards)), _QUALITY, self._side)
        canvas = self._face_down.copy()
        for place, card in enumerate(cards):
            if card != DOWN:
                tile = _gap() if card == GONE else face(self._theme, self._numbers[card])
                canvas.paste(tile, self._corner(place))
        return jpeg(canvas, _QUALITY, self._side)

    def _corner(self, place: int) -> tuple[int, int]:
        row, column = divmod(place, self._board.columns)
        return _MARGIN + _PITCH * column, _MARGIN + _PITCH * row

    @cached_property
    def _face_down(self) -> Canvas:
        rows, columns = self._board.rows, self._board.columns
        canvas = Pillow.new("RGB", (_MARGIN + _PITCH * columns, _MARGIN + _PITCH * rows), _TABLE)
        draw = ImageDraw.Draw(canvas)
        letters = font(BOLD, 21)
        for index in range(max(rows, columns)):
            middle = _MARGIN + _PITCH * index + CARD_SIZE // 2
            draw.text((middle, 14), ascii_uppercase[index], "white", letters, "mm")
            draw.text((14, middle), ascii_lowercase[index], "white", letters, "mm")
        for place in range(rows * columns):
            canvas.paste(_back(), self._corner(place))
        return canvas


@cache
def _back() -> Canvas:
    card = Pillow.new("RGB", (CARD_SIZE, CARD_SIZE), (44, 72, 150))
    draw = ImageDraw.Draw(card)
    for row in range(4):
        for column in range(row % 2, 4, 2):
            draw.rectangle((16 * column, 16 * row, 16 * column + 15, 16 * row + 15), (54, 84, 164))
    draw.rectangle((0, 0, CARD_SIZE - 1, CARD_SIZE - 1), outline=(150, 170, 215), width=2)
    return card


@cache
def _gap() -> Canvas:
    card = Pillow.new("RGB", (CARD_SIZE, CARD_SIZE), (240, 243, 240))
    draw = ImageDraw.Draw(card)
    for start in range(4, CARD_SIZE - 4, 12):
        for edge in (4, CARD_SIZE - 6):
            draw.rectangle((start, edge, start + 7, edge + 1), (175, 182, 175))
            draw.rectangle((edge, start, edge + 1, start + 7), (175, 182, 175))
    return card


def _typeset(text: str) -> Canvas:
    lines = text.split("\n")
    size = (int(len(lines[0]) * _TYPE_WIDTH) + 2 * _PADDING, len(lines) * _LINE + 2 * _PADDING)
    canvas = Pillow.new("L", size, 255)
    for row, line in enumerate(lines):
        for column, letter in enumerate(line):
            corner = (_PADDING + round(column * _TYPE_WIDTH), _PADDING + row * _LINE)
            canvas.paste(0, corner, text_mask(letter, MONO, _TYPE_SIZE))
    return canvas.convert("RGB")


class PairsChatBuilder(ChatBuilder[PairsEnvironment]):
    prompts = (_RULES, _TURN)

    def rules(self) -> str:
        board = self.env.board
        return _RULES.render(
            rows=board.rows,
            columns=board.columns,
            pairs=board.pairs,
            faces=len(board.symbols),
            last=board.name(len(board.cards) - 1),
            example=board.name(1),
            budget=self.env.budget,
            retries=RETRIES,
            duel=bool(self.env.episode.duel),
            symbols=self.view in ("text", "ascii"),
            aid=self.env.episode.aid,
            cot=self.env.options.cot,
        )

    def observation(self, state: PairsState) -> Parts:
        if state.verdict:
            return self._turn_prompt(state, [state.cards] if state.up else [])
        if state.player != self.player:
            return []
        return self._turn_prompt(state, [] if state.problem else self._to_choose_from(state))

    def chat(self) -> list[Message]:
        if not self._no_action:
            return super().chat()
        # Rebuilt for every call from boards and verdicts alone: no reply, and no coordinate.
        parts: list[str | Image] = []
        for turn, states in groupby(self.env.states, lambda state: state.turn):
            *earlier, last = states
            if last.verdict:
                if turn not in self._recaps:
                    boards = dict.fromkeys(each.cards for each in (*earlier, last) if each.up)
                    self._recaps[turn] = self._turn_prompt(last, list(boards))
                parts += self._recaps[turn]
            else:
                asked = next(each for each in reversed([*earlier, last]) if not each.problem)
                parts += self.observation(asked)
                if last.problem:
                    parts += self.observation(last)
        return self.with_system_prompt([Message.of("user", *parts)])

    @property
    def _no_action(self) -> bool:
        return self.env.episode.setting.history == NO_ACTION

    @cached_property
    def _recaps(self) -> dict[int, Parts]:
        return {}

    @cached_property
    def _renderer(self) -> BoardRenderer:
        env = self.env
        return BoardRenderer(env.board, self.view, env.episode.seed, env.options.image_side)

    def _to_choose_from(self, state: PairsState) -> list[Cards]:
        # The aid is a picture of its own. Joined to the board, both would be scaled to half size.
        return [state.cards, state.seen] if self.env.episode.aid else [state.cards]

    def _turn_prompt(self, state: PairsState, boards: list[Cards]) -> Parts:
        own = state.scores[self.player]
        text = _TURN.render(
            round=state.turn,
            problem=state.problem,
            tries_left=state.tries_left,
            verdict=state.verdict,
            last_verdict=state.last_verdict,
            second=bool(state.up),
            up=[] if self._no_action else [self.env.board.name(place) for place in state.up],
            duel=bool(self.env.episode.duel),
            mine=state.player == self.player,
            own=own,
            other=sum(state.scores) - own,
            pairs_left=state.pairs_left,
            aid=self.env.episode.aid,
            boards=len(boards),
        )
        return fill(text, [self._view_of(cards) for cards in boards])

    def _view_of(self, cards: Cards) -> str | Image:
        if self.view == "text":
            return f"```\n{board_text(self.env.board, cards)}\n```"
        return self.images.picture(f"{self.view} board", cards, partial(self._renderer.draw, cards))
