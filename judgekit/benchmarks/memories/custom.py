"""The user's own memory: checking its class, and calling it."""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from judgekit.benchmarks.memories.backend import MemoryBackend, MemoryTools, Query, Recalled
from judgekit.benchmarks.memories.interface import Round
from judgekit.core.errors import JudgekitError, UsageError, excerpt
from judgekit.models import CallFailed, describe_error, function_name

_METHODS = {"store": ("round",), "recall": ("question", "k", "image")}
_SHAPE = "A memory has store(round) and recall(question, k, image)."


def check_custom_memory(factory: Any) -> None:
    """Refuse what cannot be a memory, as far as that shows without calling it."""
    if not callable(factory):
        raise UsageError(
            f"memory takes a class, not {excerpt(factory)}: each scenario needs a new, empty one."
        )
    name = function_name(factory)
    if not _takes(factory, ()):
        raise UsageError(f"{name} needs arguments. Give a class or a function that needs none.")
    if not isinstance(factory, type):
        return
    for method, arguments in _METHODS.items():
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

    def __init__(self, factory: Callable[[], Any], tools: MemoryTools) -> None:
        super().__init__(tools)
        self._factory = factory
        self._memory: Any = None
        self._by_id: dict[str, Round] = {}
        self._thread = ThreadPoolExecutor(1)
        self._lock = asyncio.Lock()

    async def store(self, rounds: Sequence[Round]) -> None:
        self._memory = await self._call("", self._factory)
        self._by_id = {round_.id: round_ for round_ in rounds}
        for round_ in rounds:
            await self._call(".store", lambda each=round_: self._memory.store(each))

    async def recall(self, query: Query, k: int) -> Recalled:
        async with self._lock:
            asked = (query.words, k, query.image)
            found = await self._call(".recall", lambda: self._memory.recall(*asked))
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

    async def _call(self, method: str, call: Callable[..., Any]) -> Any:
        await self._tools.runtime.scheduler.check()  # The memory may be spending money of its own.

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
            name = function_name(self._factory) + method
            raise CallFailed(describe_error(error, name)) from error
