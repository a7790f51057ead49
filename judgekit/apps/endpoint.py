"""Any HTTP endpoint as an app, given a template for its body and a path to its answer."""

import asyncio
import json
import os
import re
import time
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from judgekit.apps.answers import Answer, App, AppFailed, AppInput, as_passages, read_answer
from judgekit.core.errors import UsageError, excerpt
from judgekit.core.nested import map_texts, texts_in
from judgekit.core.options import AppOptions, CallOptions
from judgekit.core.types import Json, to_json
from judgekit.datasets import Row, as_text, write_chat
from judgekit.models import known_secrets, redact
from judgekit.models.faults import SECRET_NAME, Fault, secrets_sent
from judgekit.models.http import HttpClient

_PLACEHOLDER = re.compile(r"\{\{\s*([^{}]+?)\s*\}\}")
_USUAL_BODY = {"messages": "{{ messages }}"}
_EXAMPLE = """'{"query": "{{ question }}"}'"""
_SELF_EXPLAINING = ("answer", "messages", "choices", "role", "error")
_TOO_MANY_REQUESTS = 429
_ERROR_LENGTH = 400


class EndpointApp(App):
    def __init__(self, options: AppOptions, calls: CallOptions) -> None:
        url, headers = options.model.strip(), _headers(options)
        self._options, self._calls = options, calls
        self._body = _template(options.body)
        self.name = _address(url)
        texts = (text for _, text in texts_in(self._body))
        self.variables = [name for text in texts for name in _PLACEHOLDER.findall(text)]
        if not self.variables:
            raise UsageError(f"--body would be the same for every row. Write it like {_EXAMPLE}.")
        self._secrets = known_secrets(*secrets_sent(url, headers.values()))
        named = [*headers.items(), *parse_qsl(urlsplit(url).query)]
        keys = [value for name, value in named if SECRET_NAME.fullmatch(name)]
        self.keys = secrets_sent("", keys)
        # A query or a header may choose the app's variant. A new key leaves it the same app.
        settings = [[name, value] for name, value in named if not SECRET_NAME.fullmatch(name)]
        paths = [options.answer_path, options.passages_path]
        self.identity = [self.name, settings, self._body, *paths]
        self._http = HttpClient(url, headers)

    async def answer(self, question: AppInput, attempt: int) -> Answer:
        values = {"messages": write_chat(question.messages), "question": question.messages[-1].text}
        body = to_json(_filled(self._body, question.variables | values)).encode()
        try:
            content, latency = await self._post(body)
            answer = self._read(content)
        except (Fault, AppFailed) as error:
            raise AppFailed(redact(str(error), self._secrets)[:_ERROR_LENGTH]) from error
        answer.latency = latency
        return answer

    async def _post(self, body: bytes) -> tuple[bytearray, float]:
        """Only a rate limit is waited out. To retry an error would hide that the app is flaky."""
        waited = 0.0
        while True:
            start = time.perf_counter()
            try:
                async with asyncio.timeout(self._calls.timeout):
                    content = await self._http.request("POST", "", body)
                return content, time.perf_counter() - start
            except TimeoutError as error:
                raise AppFailed(f"{self.name} timed out after {self._calls.timeout:g} s") from error
            except Fault as fault:
                pause = max(fault.retry_after or 0, waited, 0.25)
                if fault.status != _TOO_MANY_REQUESTS or waited + pause > self._calls.patience:
                    raise
            await asyncio.sleep(pause)
            waited += pause

    def _read(self, content: bytearray) -> Answer:
        text = content.decode(errors="replace")
        # A stream or a login page is no answer, although it comes with a status of 200.
        if text.lstrip().lower().startswith(("data:", "event:", "<!doctype", "<html")):
            raise AppFailed(f"the response is a stream or a web page: {excerpt(text)}")
        try:
            reply = json.loads(text)
        except (ValueError, RecursionError):
            if text.lstrip().startswith("{"):
                raise AppFailed(f"the response is broken JSON: {excerpt(text)}") from None
            reply = text
        if path := self._options.passages_path:
            passages = _at(path, reply, "--passages-path")
        if path := self._options.answer_path:
            found = _at(path, reply, "--answer-path")
            if found is None:
                raise AppFailed(f"the response has null at --answer-path {path}")
            answer = read_answer(found if isinstance(found, list) else {"answer": found})
            if isinstance(reply, dict):
                beside = read_answer(reply | {"answer": "", "messages": None})
                answer.passages, answer.cost = beside.passages, beside.cost
        elif isinstance(reply, dict) and reply.keys().isdisjoint(_SELF_EXPLAINING):
            raise AppFailed(
                f"the response has the keys {', '.join(reply)}. Say which holds the answer, with "
                "--answer-path"
            )
        else:
            answer = read_answer(reply)
        if self._options.passages_path:
            answer.passages = as_passages(passages)
        return answer

    async def close(self) -> None:
        await self._http.close()


def _at(path: str, reply: object, flag: str) -> Any:
    """The value at a path such as `choices.0.text`. A key that holds null gives None."""
    whole = Row("", {"reply": reply})
    found = whole.get(f"reply.{path}")
    parent, _, last = f"reply.{path}".rpartition(".")
    holder = whole.get(parent)
    if found is None and not (isinstance(holder, dict) and last in holder):
        raise AppFailed(f"the response has nothing at {flag} {path}: {excerpt(reply, 200)}")
    return found


def _address(url: str) -> str:
    """The URL as it may be shown. Its query may hold a key, so that is left out."""
    try:
        parts = urlsplit(url)
        is_valid = parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UsageError("--model is not a URL. Give one like http://127.0.0.1:8000/chat.")
    if "@" in parts.netloc:
        raise UsageError("The app's URL holds a password. Use --model-key-env or --model-header.")
    return parts._replace(query="", fragment="").geturl()


def _headers(options: AppOptions) -> dict[str, str]:
    headers = {name.title(): value for name, value in (options.model_headers or {}).items()}
    if options.model_key_env:
        key = os.environ.get(options.model_key_env, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise UsageError(
                "The variable that --model-key-env names holds no key. Export it, and give its "
                "name, not the key itself."
            )
        headers["Authorization"] = f"Bearer {key}"
    return headers


def _template(body: object) -> object:
    if not isinstance(body, str):
        return _USUAL_BODY if body is None else body
    try:
        return json.loads(body)
    except ValueError as error:
        raise UsageError(
            f"--body is not JSON: {error}. Each placeholder stands in quotes, as in {_EXAMPLE}."
        ) from error


def _filled(template: object, values: Json) -> object:
    """The template is parsed before it is filled, so no text can break out of its place.

    >>> _filled({"q": "Q: {{ question }}", "n": "{{ n }}"}, {"question": 'a "b"', "n": 7})
    {'q': 'Q: a "b"', 'n': 7}
    """

    def fill(text: str) -> object:
        if whole := _PLACEHOLDER.fullmatch(text):
            return values[whole[1]]
        return _PLACEHOLDER.sub(lambda match: as_text(values[match[1]]) or "", text)

    return map_texts(fill, template)
