"""The kinds of app: a function, a language model, or an HTTP endpoint."""

import asyncio
import inspect
import threading
import time
import uuid
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import Any

from judgekit.apps.answers import Answer, App, AppFailed, AppInput, read_answer
from judgekit.apps.unfinished import own_modules
from judgekit.core import git
from judgekit.core.declaring import declared
from judgekit.core.errors import UsageError, excerpt
from judgekit.core.options import AppOptions
from judgekit.core.types import Usage
from judgekit.datasets import write_chat
from judgekit.models import (
    CallFailed,
    Model,
    ModelSpec,
    Runtime,
    describe_error,
    function_name,
    is_import_path,
    load_object,
    source_digest,
)

_FOR_ANY = ("model", "trials", "system_prompt")
_FOR_MODELS = (
    *("model_key_env", "model_headers"),
    *("model_temperature", "model_max_tokens", "model_params"),
)
_FOR_ENDPOINTS = ("model_key_env", "model_headers", "body", "answer_path", "passages_path")


def load_app(options: AppOptions, runtime: Runtime) -> App:
    choice = options.model
    if isinstance(choice, str) and choice.strip().lower().startswith(("http://", "https://")):
        from judgekit.apps.endpoint import EndpointApp

        _refuse_other_options(options, _FOR_ENDPOINTS, "an HTTP endpoint")
        return EndpointApp(options, runtime.options)
    if isinstance(choice, str) and not is_import_path(choice):
        _refuse_other_options(options, _FOR_MODELS, "a language model")
        return ModelApp(options, runtime)
    _refuse_other_options(options, (), "a function")
    function = load_object(choice) if isinstance(choice, str) else choice
    if not callable(function):
        raise UsageError(f"--model is a function, a URL or a model's name, not {excerpt(choice)}.")
    return FunctionApp(function, runtime.options.timeout)


def _refuse_other_options(options: AppOptions, own: Collection[str], kind: str) -> None:
    for each in declared(AppOptions):
        if each.name not in (*_FOR_ANY, *own) and getattr(options, each.name) is not None:
            raise UsageError(f"{each.flag} has no effect on an app that is {kind}. Leave it out.")


class FunctionApp(App):
    def __init__(self, function: Callable[..., Any], timeout: float) -> None:
        self._function, self._timeout = function, timeout
        self.name = function_name(function)
        self.identity = [self.name, source_digest(function), _settings_of(function)]
        if git.commit_of() is None:
            self.identity.append(repr(own_modules()))

    async def answer(self, question: AppInput, attempt: int) -> Answer:
        limit, start = asyncio.timeout(self._timeout), time.perf_counter()
        chat = write_chat(question.messages)
        try:
            async with limit:
                returned = await _in_own_thread(self._function, chat)
                if inspect.isawaitable(returned):
                    returned = await returned
        except (Exception, SystemExit) as error:
            if limit.expired():
                raise AppFailed(f"{self.name} timed out after {self._timeout:g} s") from error
            message = describe_error(error, self.name)
            if isinstance(error, AttributeError) and error.obj is chat:
                message += ". It is given a list of chat messages, and not a text"
            raise AppFailed(message) from error
        latency = time.perf_counter() - start
        answer = read_answer(returned)
        answer.latency = latency
        return answer


def _in_own_thread(function: Callable[[Any], object], given: object) -> "asyncio.Future[object]":
    """A call that hangs would hold a pool's thread for good, and keep the process from ending."""
    outcome: Future[object] = Future()
    outcome.set_running_or_notify_cancel()

    def call() -> None:
        try:
            outcome.set_result(function(given))
        except StopIteration as error:  # A future cannot hold one.
            outcome.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return asyncio.wrap_future(outcome)


def _settings_of(function: Any) -> list[str]:
    """The plain values that tell apart two functions with one source, such as two closures."""
    held = [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
    held += [*getattr(function, "args", ()), *getattr(function, "keywords", {}).values()]
    held += getattr(getattr(function, "__self__", function), "__dict__", {}).values()
    return [repr(value) for value in held if isinstance(value, str | int | float)]


class ModelApp(App):
    def __init__(self, options: AppOptions, runtime: Runtime) -> None:
        spec = ModelSpec.parse(
            options.model,
            api_key_env=options.model_key_env,
            temperature=options.model_temperature,
            max_tokens=options.model_max_tokens,
            params=options.model_params,
            headers=options.model_headers,
        )
        # At a temperature of 0, every trial would be the same one.
        self._model = Model(spec, runtime, default_temperature=1 if options.trials > 1 else 0)
        # What stands behind a name may change, so no earlier run's reply is taken from the cache.
        self._first_repeat = uuid.uuid4().int
        self.name = spec.name
        self.identity = self._model.fingerprint

    async def estimate(self, question: AppInput) -> Usage:
        """What one answer would cost. The runtime must be in a dry run."""
        return (await self._model.complete(question.messages, repeat=self._first_repeat)).usage

    async def answer(self, question: AppInput, attempt: int) -> Answer:
        start = time.perf_counter()
        try:
            repeat = self._first_repeat + attempt
            reply = await self._model.complete(question.messages, repeat=repeat)
        except CallFailed as error:
            raise AppFailed(str(error)) from error
        return Answer(reply.text, cost=reply.usage.cost, latency=time.perf_counter() - start)
