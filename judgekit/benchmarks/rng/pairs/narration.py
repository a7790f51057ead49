"""What a model is told in Matching Pairs."""

from functools import cached_property, partial
from itertools import groupby

from judgekit.benchmarks.rng.episodes import NO_ACTION
from judgekit.benchmarks.rng.narration import Narrator, Parts, fill
from judgekit.benchmarks.rng.pairs.play import PairsMoment, PairsPlay
from judgekit.benchmarks.rng.pairs.rules import Cards
from judgekit.benchmarks.rng.pairs.views import Painter, board_text
from judgekit.benchmarks.rng.play import RETRIES
from judgekit.rubrics import role_prompt
from judgekit.types import Image, Message

_RULES, _TURN = role_prompt("pairs-rules"), role_prompt("pairs-turn")


class PairsNarrator(Narrator[PairsPlay]):
    prompts = (_RULES, _TURN)

    def rules(self) -> str:
        board = self.play.board
        return _RULES.render(
            rows=board.rows,
            columns=board.columns,
            pairs=board.pairs,
            faces=len(board.symbols),
            last=board.name(len(board.cards) - 1),
            example=board.name(1),
            budget=self.play.budget,
            retries=RETRIES,
            duel=bool(self.play.episode.duel),
            symbols=self.view in ("text", "ascii"),
            aid=self.play.episode.aid,
            cot=self.play.options.cot,
        )

    def tell(self, moment: PairsMoment) -> Parts:
        if moment.verdict:
            return self._say(moment, [moment.cards] if moment.up else [])
        if moment.seat != self.seat:
            return []
        return self._say(moment, [] if moment.problem else self._to_choose_from(moment))

    def chat(self) -> list[Message]:
        if not self._no_action:
            return super().chat()
        # Rebuilt for every call from boards and verdicts alone: no reply, and no coordinate.
        parts: list[str | Image] = []
        for turn, moments in groupby(self.play.moments, lambda moment: moment.turn):
            *earlier, last = moments
            if last.verdict:
                if turn not in self._recaps:
                    boards = dict.fromkeys(each.cards for each in (*earlier, last) if each.up)
                    self._recaps[turn] = self._say(last, list(boards))
                parts += self._recaps[turn]
            else:
                asked = next(each for each in reversed([*earlier, last]) if not each.problem)
                parts += [*self.tell(asked), *(self.tell(last) if last.problem else [])]
        return self.under_rules([Message.of("user", *parts)])

    @property
    def _no_action(self) -> bool:
        return self.play.episode.setting.history == NO_ACTION

    @cached_property
    def _recaps(self) -> dict[int, Parts]:
        return {}

    @cached_property
    def _painter(self) -> Painter:
        play = self.play
        return Painter(play.board, self.view, play.episode.seed, play.options.image_side)

    def _to_choose_from(self, moment: PairsMoment) -> list[Cards]:
        # The aid is a picture of its own. Joined to the board, both would be scaled to half size.
        return [moment.cards, moment.seen] if self.play.episode.aid else [moment.cards]

    def _say(self, moment: PairsMoment, boards: list[Cards]) -> Parts:
        own = moment.scores[self.seat]
        text = _TURN.render(
            round=moment.turn,
            problem=moment.problem,
            tries_left=moment.tries_left,
            verdict=moment.verdict,
            last_verdict=moment.last_verdict,
            second=bool(moment.up),
            up=[] if self._no_action else [self.play.board.name(place) for place in moment.up],
            duel=bool(self.play.episode.duel),
            mine=moment.seat == self.seat,
            own=own,
            other=sum(moment.scores) - own,
            pairs_left=moment.pairs_left,
            aid=self.play.episode.aid,
            boards=len(boards),
        )
        return fill(text, [self._view_of(cards) for cards in boards])

    def _view_of(self, cards: Cards) -> str | Image:
        if self.view == "text":
            return f"```\n{board_text(self.play.board, cards)}\n```"
        return self.gallery.picture(f"{self.view} board", cards, partial(self._painter.draw, cards))
