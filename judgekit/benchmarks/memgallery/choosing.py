"""From the options to the memory that each scenario gets."""

import logging
from typing import Any

from judgekit.benchmarks.memgallery.hosting import Hosted, check_memory
from judgekit.benchmarks.memgallery.memories import (
    Backend,
    Bm25,
    Dense,
    Embedder,
    Fifo,
    FullContext,
    Notes,
)
from judgekit.benchmarks.memgallery.minilm import MiniLM
from judgekit.benchmarks.memgallery.options import MemGalleryOptions
from judgekit.benchmarks.setup import Setup, is_import_path, load_object
from judgekit.errors import UsageError, excerpt, suggest
from judgekit.models import Chat, Model

_PLAIN: dict[str, type[Backend]] = {"full": FullContext, "fifo": Fifo, "bm25": Bm25}
_NAMES = (*_PLAIN, "dense", "notes")
_log = logging.getLogger("judgekit")


class MemoryMaker:
    """Checks the choice of memory and builds its models, before anything is spent."""

    def __init__(self, setup: Setup[MemGalleryOptions]) -> None:
        options = setup.options
        self._runtime = setup.runtime
        self._choice: Any = options.memory
        self._embedder: Embedder | None = None
        self.note_model: Chat | None = None
        for option, memory in (("embedder", "dense"), ("note_model", "notes")):
            if getattr(options, option) is not None and self._choice != memory:
                raise UsageError(f"{option} applies only to one memory. Add --memory {memory}.")
        if setup.answered:
            self._choice = "fifo"  # Only grading is left, and the user's class may be out of reach.
        elif self._choice == "dense":
            self._embedder = _embedder(setup)
        elif self._choice == "notes":
            self.note_model = helper_model(setup, options.note_model)
            _log.warning(
                "Each round costs one call that reads and rewrites the whole note. The estimate "
                "cannot know how long that grows, so it is a floor: consider --max-cost."
            )
        elif self._choice in _NAMES:
            self.make().close()
        elif isinstance(self._choice, str) and not is_import_path(self._choice):
            raise UsageError(
                f"There is no memory {excerpt(self._choice)}.{suggest(self._choice, _NAMES)} Name "
                f"one of {', '.join(_NAMES)}, or your own class as module:Name."
            )
        else:
            if isinstance(self._choice, str):
                self._choice = load_object(self._choice)
            check_memory(self._choice)

    def make(self) -> Backend:
        if self._embedder:
            return Dense(self._embedder, self._runtime)
        if self.note_model:
            return Notes(self.note_model)
        if isinstance(self._choice, str):
            return _PLAIN[self._choice]()
        # Any k rounds are about as long as those that the user's memory will choose.
        return Fifo() if self._runtime.settings.dry_run else Hosted(self._choice, self._runtime)


def helper_model(setup: Setup[MemGalleryOptions], choice: Any) -> Chat:
    """By default the tested model, but free of the limit on the length of its answers."""
    chosen: Any = setup.model if choice is None else choice
    return setup.chat(chosen)


def _embedder(setup: Setup[MemGalleryOptions]) -> Embedder:
    name = setup.options.embedder
    if name is None:
        return MiniLM(setup.runtime)
    if not isinstance(model := setup.chat(name), Model):
        raise UsageError(
            f"embedder takes a litellm model, not {name!r}. For code of your own, write a memory."
        )
    return model
