"""Builds the memory that the options name: a built-in one, or the user's own class."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from judgekit.benchmarks.memgallery.memories import (
    Bm25,
    Dense,
    Embedder,
    Fifo,
    FullContext,
    MemoryBackend,
    Notes,
    Recalled,
)
from judgekit.benchmarks.memgallery.memory import Round
from judgekit.benchmarks.memgallery.minilm import MiniLM
from judgekit.benchmarks.memgallery.options import MemGalleryOptions
from judgekit.benchmarks.setup import Setup
from judgekit.errors import JudgekitError, UsageError, excerpt, suggest
from judgekit.models import (
    CallFailed,
    Chat,
    Model,
    Runtime,
    describe_error,
    function_name,
    is_import_path,
    load_object,
)
from judgekit.types import Image

_PLAIN: dict[str, type[MemoryBackend]] = {"full": FullContext, "fifo": Fifo, "bm25": Bm25}
_NAMES = (*_PLAIN, "dense", "notes")
_log = logging.getLogger("judgekit")

_METHODS = {"store": ("round",), "recall": ("question", "k", "image")}
_SHAPE = "A memory has store(round) and recall(question, k, image)."


class MemoryFactory:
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
            _check_custom_memory(self._choice)

    def make(self) -> MemoryBackend:
        if self._embedder:
            return Dense(self._embedder, self._runtime)
        if self.note_model:
            return Notes(self.note_model)
        if isinstance(self._choice, str):
            return _PLAIN[self._choice]()
        # Any k rounds are about as long as those that the user's memory will choose.
        return Fifo() if self._runtime.dry_run else CustomMemory(self._choice, self._runtime)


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


def _check_custom_memory(factory: Any) -> None:
    """Refuse what cannot be a memory, as far as that shows without calling it."""
    if not callable(factory):
        raise UsageError(
            f"memory takes a class, not {excerpt(factory)}: each scenario needs a new, empty one."
        )
    name = function_name(factory)
    if not _takes(factory, ()):
        raise UsageError(f"{name} needs arguments. Give a class or a function that needs none.")
    for method, arguments in _METHODS.items() if isinstance(factory, type) else ():
        found = getattr(factory, method, None)
        # Taken from the class, a method may or may not still want its `self`.
        unbound = inspect.isfunction(inspect.getattr_static(factory, method, None))
        if not callable(found) or (unbound and not _takes(found, ("self", *arguments))):
            raise UsageError(f"{name} has no method {method}({', '.join(arguments)}). {_SHAPE}")


def _takes(function: Any, arguments: tuple[str, ...]) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    except ValueError:  # Compiled code may have no signature.
        pass
    return True


class CustomMemory(MemoryBackend):
    """Wraps the user's own memory.

    Calls come one at a time and in order, and sync ones on one thread, as SQLite needs.
    """

    def __init__(self, factory: Callable[[], Any], runtime: Runtime) -> None:
        super().__init__()
        self._factory, self._runtime = factory, runtime
        self._memory: Any = None
        self._by_id: dict[str, Round] = {}
        self._thread, self._lock = ThreadPoolExecutor(1), asyncio.Lock()

    async def store(self, round_: Round) -> None:
        if self._memory is None:
            self._memory = await self._call("", self._factory)
        self._by_id[round_.id] = round_
        await self._call(".store", lambda: self._memory.store(round_))

    async def recall(self, question: str, k: int, image: Image | None) -> Recalled:
        async with self._lock:
            found = await self._call(".recall", lambda: self._memory.recall(question, k, image))
            if isinstance(found, str | Round):
                found = [found]
            if isinstance(found, Iterable) and not isinstance(found, Mapping):
                found = await self._call(".recall", lambda: list(found))
        if not (isinstance(found, list) and all(isinstance(each, Round | str) for each in found)):
            raise CallFailed(
                f"{function_name(self._factory)}.recall returned {excerpt(found)}, not a list of "
                "rounds, round ids or texts"
            )
        return [self._by_id.get(each, each) if isinstance(each, str) else each for each in found]

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _call(self, method: str, call: Callable[[], Any]) -> Any:
        await self._runtime.scheduler.check()  # The memory may be spending money of its own.

        def guarded() -> Any:
            try:
                return call()
            except StopIteration as error:  # A future cannot carry it, and would never finish.
                raise RuntimeError("StopIteration") from error

        try:
            result = await asyncio.wrap_future(self._thread.submit(guarded))
            return await result if inspect.isawaitable(result) else result
        except JudgekitError:
            raise
        except Exception as error:
            raise CallFailed(
                describe_error(error, f"{function_name(self._factory)}{method}")
            ) from error
