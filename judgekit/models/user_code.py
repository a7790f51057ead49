"""The user's own functions and classes: finding them, calling them, and using one as a model."""

import asyncio
import inspect
import re
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from judgekit.core.errors import JudgekitError, UsageError, excerpt
from judgekit.core.types import Json, Message, Usage, digest
from judgekit.models.faults import known_secrets, redact
from judgekit.models.replies import CallFailed, Reply
from judgekit.models.requests import chat_messages
from judgekit.models.runtime import Runtime

ChatFunction = Callable[[list[Json]], str | Awaitable[str]]
"""Takes OpenAI-style messages, with pictures as data URLs, and returns the next one's text."""

_IMPORT_PATH = re.compile(r"(?P<module>[\w.]+|.+\.py):(?P<name>[^\W\d][\w.]*)")


class FunctionModel:
    """The user's own function as a model.

    Its replies are cached for one run only, because it may depend on anything.
    """

    sees = True

    def __init__(self, function: ChatFunction, runtime: Runtime, *, image_side: int = 2048):
        self._function = function
        self._runtime = runtime
        self._image_side = image_side
        self.name = self.fingerprint = function_name(function)

    async def complete(self, messages: Sequence[Message], *, repeat: int = 0) -> Reply:
        runtime = self._runtime
        runtime.first_prompt = runtime.first_prompt or tuple(messages)
        key = digest(runtime.run_id, self.fingerprint, [m.identity for m in messages], repeat)
        # What the function spends is its own affair, and unknown to us.
        usage = Usage(calls=1, cost=None)
        async with runtime.cache_entry(key, self.name) as entry:
            if entry.stored:
                return Reply.from_cache(entry.stored)
            if runtime.dry_run:
                return Reply("(not yet written)", usage, placeholder=True)
            try:
                text = await call_user_code(
                    runtime, self._function, chat_messages(messages, self._image_side)
                )
            except JudgekitError:
                raise
            except Exception as error:
                raise CallFailed(describe_error(error, self.name), usage) from error
            if not isinstance(text, str):
                raise CallFailed(f"{self.name} returned {excerpt(text)}, not text", usage)
            reply = Reply(text, usage)
            if runtime.run_id:
                entry.store(reply.to_cache())
            return reply


async def call_user_code(
    runtime: Runtime, function: Callable[[Any], object], given: object
) -> object:
    """Call a function that may be sync or async, within the run's concurrency."""
    async with runtime.user_code:
        await runtime.scheduler.check()  # It may be spending money of its own.
        result = await asyncio.get_running_loop().run_in_executor(runtime.threads, function, given)
        return await result if inspect.isawaitable(result) else result


def function_name(function: Any) -> str:
    """Its own `name` if it has one, and otherwise where it is defined."""
    owner = function if hasattr(function, "__qualname__") else type(function)
    name = getattr(function, "name", None)
    return name if isinstance(name, str) else f"{owner.__module__}:{owner.__qualname__}"


def source_digest(thing: Any) -> str:
    """A hash of a function's or a class's source, and of what it names in its own module.

    The rest of that module is left out, since it may hold the very call that resumes a run.
    """
    thing = inspect.unwrap(getattr(thing, "func", thing))
    first = thing if hasattr(thing, "__qualname__") else type(thing)
    module = getattr(first, "__module__", None)
    names = getattr(first, "__globals__", None) or vars(sys.modules.get(module or "", sys))
    found = dict[str, str]()
    pending = [(first.__qualname__, first)]
    while pending:
        name, value = pending.pop()
        if name in found:
            continue
        if isinstance(value, str) or (name.isupper() and isinstance(value, int | float)):
            found[name] = repr(value)
        elif hasattr(value, "__qualname__") and getattr(value, "__module__", None) == module:
            found[name] = ""
            with suppress(OSError, TypeError):  # Code that was typed at a prompt has no source.
                found[name] = inspect.getsource(value)
            pending += [(n, names[n]) for n in re.findall(r"\w+", found[name]) if n in names]
    return digest(found)[:16]


def describe_error(error: BaseException, source: str) -> str:
    """An error from the user's own code, as a row's cause. It may quote a key, so none is left."""
    return redact(f"{source} raised {type(error).__name__}: {error}", known_secrets())[:400]


def is_import_path(name: str) -> bool:
    return _IMPORT_PATH.fullmatch(name) is not None


def is_own_code(name: str) -> bool:
    """Whether `module:name` names a module that exists, and so is not a model and its tag."""
    module = name.rpartition(":")[0]
    top = module.partition(".")[0]
    folders = [str(Path.cwd()), *sys.path]  # Python would remember "." as the first such folder.
    return is_import_path(name) and bool(
        module.endswith(".py") or PathFinder.find_spec(top, folders) or find_spec(top)
    )


def load_object(path: str) -> Any:
    """The user's own function or class, from `module:name` or `file.py:name`."""
    module, _, name = path.rpartition(":")
    folders = [Path(), Path(module).parent] if module.endswith(".py") else [Path()]
    for folder in folders:
        if str(folder.resolve()) not in sys.path:
            sys.path.insert(0, str(folder.resolve()))
    try:
        found: Any = _import_file(Path(module)) if module.endswith(".py") else import_module(module)
        for part in name.split("."):
            found = getattr(found, part)
    except Exception as error:
        message = f"{describe_error(error, f'Loading {path}')}."
        if not module.endswith(".py"):
            message += (
                " Write it as module:name or file.py:name, or put a model's provider first, as in "
                "ollama/llama3:latest."
            )
        raise UsageError(message) from error
    return found


def _import_file(path: Path) -> ModuleType:
    """Under its own name, unless that is another file's, as with `old/bot.py` and `new/bot.py`."""
    path = path.resolve(strict=True)
    known = sys.modules.get(path.stem) or find_spec(path.stem)
    origin = getattr(known, "__file__", None) or getattr(known, "origin", None)
    if origin and Path(origin).resolve() == path:
        return import_module(path.stem)
    name = f"{path.stem}_{digest(str(path))[:8]}"
    if name not in sys.modules:
        loader = SourceFileLoader(name, str(path))
        module = sys.modules[name] = module_from_spec(ModuleSpec(name, loader, origin=str(path)))
        module.__file__ = str(path)
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
