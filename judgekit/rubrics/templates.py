"""Sandboxed Jinja templates that carry their includes with them."""

import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.exceptions import SecurityError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from judgekit.core.errors import RubricError
from judgekit.core.resources import bundled
from judgekit.core.types import Json, digest, to_json
from judgekit.core.types.encoding import decode

MAX_TEMPLATE_BYTES = 1_000_000
MAX_REPEATED_LENGTH = 100_000
MAX_PROMPT_CHARACTERS = 30_000_000
MAX_LOOP_STEPS = 1_000_000
GIVEN_TEXT = "The rubric's text"
"""What messages call a template that has no file."""

_rendering = threading.local()


def tagged(value: object, name: str) -> str:
    """Fence a text between tags that the text itself cannot close. The text is not altered.

    >>> print(tagged("Oslo", "answer"))
    <answer>
    Oslo
    </answer>
    """
    if isinstance(value, jinja2.Undefined):
        value = str(value)  # Raises, naming the variable.
    if isinstance(value, list | tuple):
        value = "\n".join(item if isinstance(item, str) else to_json(item) for item in value)
    if value is None:
        value = ""
    text = value if isinstance(value, str) else to_json(value)
    if re.search(r"<\s*/", text):
        # A text cannot hold its own hash, so it can neither end this fence nor pass for the next.
        name = f"{name}-{digest(text)[:8]}"
    return f"<{name}>\n{text}\n</{name}>"


class _Sandbox(ImmutableSandboxedEnvironment):
    """Also stops a template that would fill memory or never end."""

    intercepted_binops = frozenset({"*", "**", "+"})

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "+":
            return _within_size(super().call_binop(context, operator, left, right))
        sizes = [len(side) if hasattr(side, "__len__") else abs(side) for side in (left, right)]
        if operator == "**" or sizes[0] * sizes[1] > MAX_REPEATED_LENGTH:
            raise SecurityError(f"this use of {operator} is not allowed in a template")
        return super().call_binop(context, operator, left, right)

    @staticmethod
    def concat(pieces: Iterable[str]) -> str:
        """Joins the output of a template, a macro or a block, up to the limit on its size."""
        kept = []
        size = 0
        for piece in pieces:
            if (size := size + len(piece)) > MAX_PROMPT_CHARACTERS:
                raise SecurityError(_PROMPT_TOO_BIG)
            kept.append(piece)
        return "".join(kept)

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        tree = super()._parse(source, name, filename)
        for node in tree.find_all((nodes.For, nodes.Assign)):
            if isinstance(node, nodes.For):
                part, check = "iter", "_counted"
            else:
                part, check = "node", "_sized"
            checked = nodes.Filter(getattr(node, part), check, [], [], None, None)
            setattr(node, part, checked.set_lineno(node.lineno).set_environment(self))
        return tree


_PROMPT_TOO_BIG = f"it is over the limit of {MAX_PROMPT_CHARACTERS:,} characters for a prompt"


def _within_size(value: Any) -> Any:
    if isinstance(value, str | list | tuple) and len(value) > MAX_PROMPT_CHARACTERS:
        raise SecurityError(_PROMPT_TOO_BIG)
    return value


@jinja2.pass_context  # So that Jinja does not run it early, on a constant.
def _counted(_: object, items: Iterable[Any]) -> Iterator[Any]:
    # A cell that holds one text, where a list was expected, is one item and not its letters.
    if isinstance(items, str) and items:
        items = [items]
    for item in items:
        _rendering.steps += 1
        if _rendering.steps > MAX_LOOP_STEPS:
            raise SecurityError(f"its loops take over the limit of {MAX_LOOP_STEPS:,} steps")
        yield item


def _environment(sources: Mapping[str, str]) -> jinja2.Environment:
    environment = _Sandbox(
        loader=jinja2.DictLoader(sources),
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: "" if value is None else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters |= {"tagged": tagged, "_counted": _counted, "_sized": _within_size}
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    del environment.globals["lipsum"]
    return environment


@dataclass(frozen=True)
class Prompt:
    """A template and all that it includes, so that it renders the same on any machine."""

    name: str
    sources: Mapping[str, str]
    identity: str
    """The fingerprint as it would be if judgekit had never revised a bundled file."""

    @cached_property
    def fixed_text(self) -> str:
        """Its own words, without the header, the includes and the places for a row's texts."""
        text = re.sub(r"\{#.*?#\}|\{%.*?%\}|\{\{.*?\}\}", "", self.sources[self.name], flags=re.S)
        return re.sub(r"\n\s*\n", "\n\n", text).strip()

    @classmethod
    def load(cls, path: Path) -> "Prompt":
        """Read a template. It may include `.j2` files under its own folder, and bundled ones."""
        return cls._with_includes(path.name, path)

    @classmethod
    def from_text(cls, text: str) -> "Prompt":
        """A template that has no file, and so may include only bundled ones."""
        if len(text.encode(errors="replace")) > MAX_TEMPLATE_BYTES:
            raise _template_too_big(GIVEN_TEXT)
        return cls._with_includes("custom.j2", _with_plain_newlines(text.removeprefix("\ufeff")))

    @classmethod
    def _with_includes(cls, name: str, template: Path | str) -> "Prompt":
        identity = _fingerprint(name, _sources(name, template, _first_revision))
        return cls(name, _sources(name, template, _read), identity)

    @property
    def text(self) -> str:
        return self.sources[self.name]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the text and its includes. The file's own name plays no part."""
        return _fingerprint(self.name, self.sources)

    @cached_property
    def variables(self) -> frozenset[str]:
        """The names that the template and its includes read."""
        trees = map(_parse, self.sources.values())
        return frozenset(name for tree in trees for name in meta.find_undeclared_variables(tree))

    def render(self, **variables: object) -> str:
        """Fill in the template once. The values are never themselves expanded."""
        _rendering.steps = 0
        try:
            return self._template.render(variables).strip()
        except Exception as error:  # A template can fail in any way that an expression can.
            raise RubricError(f"The template {self.name} cannot be rendered: {error}.") from error

    @cached_property
    def _template(self) -> jinja2.Template:
        environment = _environment(self.sources)
        for template in map(environment.get_template, self.sources):
            template.globals = dict(template.globals)  # Its ChainMap is half of a render's time.
        return environment.get_template(self.name)

    def __getstate__(self) -> Json:
        return {"name": self.name, "sources": self.sources, "identity": self.identity}


@cache
def bundled_prompt(path: str) -> Prompt:
    return Prompt.load(bundled("prompts", f"{path}.j2"))


def role_prompt(name: str) -> Prompt:
    """The prompt `prompts/roles/NAME.j2`, for a model that answers, plays or takes notes."""
    return bundled_prompt(f"roles/{name}")


def _fingerprint(name: str, sources: Mapping[str, str]) -> str:
    return digest(sources[name], {key: text for key, text in sources.items() if key != name})


def _sources(name: str, template: Path | str, read: Callable[[Path], str]) -> dict[str, str]:
    """The text of a template, which is a file or the text itself, and of all that it includes."""
    sources: dict[str, str] = {}
    pending = {name: template}
    while pending:
        name, source = pending.popitem()
        sources[name] = read(source) if isinstance(source, Path) else source
        where = source if isinstance(source, Path) else GIVEN_TEXT
        try:
            includes = list(meta.find_referenced_templates(_parse(sources[name])))
        except jinja2.TemplateSyntaxError as error:
            raise RubricError(f"{where}, line {error.lineno}: {error.message}") from error
        except RecursionError as error:
            raise RubricError(f"{where} is nested too deeply to be a template.") from error
        for include in includes:
            if include not in sources:
                pending[str(include)] = _locate(include, template)
    return sources


def _first_revision(path: Path) -> str:
    """The user's file as it is, or what stands for a bundled file in every release.

    The first release keyed recordings and runs by the text of its prompts, so that text is kept.
    A file that was added later is known by its name.
    """
    folder = bundled("prompts").resolve()
    file = path.resolve()
    if not file.is_relative_to(folder):
        return _read(path)
    name = file.relative_to(folder).as_posix()
    return _first_revisions().get(name, name)


@cache
def _first_revisions() -> dict[str, str]:
    return dict(json.loads(bundled("prompts", "first-revisions.json").read_bytes()))


@lru_cache(maxsize=64)
def _parse(source: str) -> jinja2.nodes.Template:
    environment = _environment({})
    tree = environment.parse(source)
    environment.compile(source)  # Unknown filters only show when compiling.
    return tree


def _locate(include: str | None, template: Path | str) -> Path:
    folders = [bundled("prompts").resolve()]
    if isinstance(template, Path):
        folders.insert(0, template.parent.resolve())
    if include is not None and include.endswith(".j2"):
        for folder in folders:
            file = (folder / include).resolve()
            if file.is_relative_to(folder) and file.is_file():
                return file
    named = repr(include or "a computed name")
    if isinstance(template, str):
        raise RubricError(
            f"{GIVEN_TEXT} includes {named}, which is not a built-in file. "
            "To include your own, save the rubric as a .j2 file beside them."
        )
    raise RubricError(
        f"{template} includes {named}, which cannot be found. "
        "Include a .j2 file in the template's own folder, by a name in quotes."
    )


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEMPLATE_BYTES:
            raise _template_too_big(path)
        data = path.read_bytes()
    except OSError as error:
        raise RubricError(f"Cannot read {path}: {error.strerror}.") from error
    return _with_plain_newlines(decode(data, str(path)))


def _template_too_big(where: Path | str) -> RubricError:
    return RubricError(f"{where} is over {MAX_TEMPLATE_BYTES:,} bytes: too big for a prompt.")


def _with_plain_newlines(text: str) -> str:
    """Unifies line endings, so that a template has one fingerprint whichever system saved it."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
