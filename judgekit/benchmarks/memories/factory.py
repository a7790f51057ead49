"""Builds the memory that the options name: a built-in one, or the user's own class."""

from importlib import import_module
from typing import Any

from judgekit.benchmarks.memories.backend import MemoryBackend, MemoryTools
from judgekit.benchmarks.memories.baselines import Fifo
from judgekit.benchmarks.memories.custom import CustomMemory, check_custom_memory
from judgekit.benchmarks.memories.minilm import MiniLM
from judgekit.benchmarks.memories.options import MEMORIES, MemoryOptions, each_k
from judgekit.benchmarks.memories.siglip import SigLIP
from judgekit.benchmarks.memories.steps import HelperHealth
from judgekit.benchmarks.memories.vectors import Embedder
from judgekit.benchmarks.setup import Setup, name_of
from judgekit.core.errors import UsageError, excerpt, suggest
from judgekit.models import Chat, Model, is_import_path, load_object


def memory_type(choice: object) -> type[MemoryBackend]:
    if not isinstance(choice, str) or choice not in MEMORIES:
        return CustomMemory
    module, _, name = MEMORIES[choice].partition(".")
    found: type[MemoryBackend] = getattr(import_module(f"{__package__}.{module}"), name)
    return found


class MemoryFactory:
    """Checks the choice of memory and builds its models, before anything is spent.

    `pixels` says whether the rounds will come with pictures, and `scenarios` how many memories the
    run will make.
    """

    def __init__(self, setup: Setup[Any], scenarios: int, *, pixels: bool) -> None:
        options: MemoryOptions = setup.options
        self.kind = memory_type(options.memory)
        self._custom: Any = options.memory
        name = options.memory
        is_unknown = isinstance(name, str) and name not in MEMORIES and not is_import_path(name)
        if is_unknown and not setup.answered:
            raise UsageError(
                f"There is no memory {excerpt(name)}.{suggest(str(name), MEMORIES)} Name "
                f"one of {', '.join(MEMORIES)}, or your own class as module:Name."
            )
        _refuse_unused(options, self.kind)
        self.prompts = self.kind.prompts
        self.tools = MemoryTools(setup.runtime)
        if setup.answered:
            self.kind = Fifo  # Only grading is left, and the user's class may be out of reach.
        elif self.kind is CustomMemory:
            if isinstance(name, str):
                self._custom = load_object(name)
            check_custom_memory(self._custom)
        else:
            self.tools = _tools(setup, self.kind, scenarios, pixels=pixels)
            self.make().close()

    def make(self) -> MemoryBackend:
        if self.kind is not CustomMemory:
            return self.kind(self.tools)
        if self.tools.runtime.dry_run:
            return Fifo(self.tools)  # An estimate takes any k rounds for those that it will choose.
        return CustomMemory(self._custom, self.tools)


def helper_model(setup: Setup[Any], choice: Any) -> Chat:
    """By default the tested model, but free of the limit on the length of its answers."""
    chosen: Any = setup.model if choice is None else choice
    return setup.chat(chosen)


def _tools(
    setup: Setup[Any], kind: type[MemoryBackend], scenarios: int, *, pixels: bool
) -> MemoryTools:
    options: MemoryOptions = setup.options
    model = joint = None
    words: Embedder | None = None
    if kind.prompts:
        model = helper_model(setup, options.memory_model or options.note_model)
    if options.embedder:
        hosted = setup.chat(options.embedder)
        if not isinstance(hosted, Model):
            raise UsageError(
                f"embedder takes a litellm model, not {options.embedder!r}. For code of your own, "
                "write a memory."
            )
        words = hosted
    elif kind.embeds:
        words = MiniLM(setup.runtime)
    if kind.multimodal and pixels:
        joint = words if options.embedder else SigLIP(setup.runtime)
    return MemoryTools(setup.runtime, model, words, joint, HelperHealth(scenarios))


def _refuse_unused(options: MemoryOptions, kind: type[MemoryBackend]) -> None:
    name = name_of(options.memory)
    for option, applies, advice in (
        ("embedder", kind.embeds, "--memory dense"),
        ("memory_model", bool(kind.prompts), "--memory a-mem"),
        ("note_model", name == "notes", "--memory notes"),
    ):
        if getattr(options, option) is not None and not applies:
            raise UsageError(
                f"{option} does not apply to the memory {name}. Add {advice}, or leave it out."
            )
    if len(each_k(options.top_k)) > 1 and not kind.takes_k:
        raise UsageError(f"The memory {name} recalls the same whatever k is. Give one top_k.")
