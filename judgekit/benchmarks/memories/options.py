"""The settings of a memory, in every benchmark that tests one."""

from dataclasses import dataclass
from typing import Annotated, Any

from judgekit.benchmarks.options import ModelOptions
from judgekit.core.declaring import Option, checked
from judgekit.core.errors import UsageError
from judgekit.core.options import Count

MEMORIES = {
    "full": "baselines.FullContext",
    "fifo": "baselines.Fifo",
    "bm25": "baselines.Bm25",
    "dense": "baselines.Dense",
    "notes": "baselines.Notes",
    "murag": "murag.MuRAG",
    "universal-rag": "murag.UniversalRAG",
    "ngm": "graphs.NGM",
    "augustus": "graphs.Augustus",
    "generative-agents": "generative_agents.GenerativeAgents",
    # Mem-Gallery's runner never asks Reflexion for an insight, which leaves the full memory.
    "reflexion": "baselines.FullContext",
    "memgpt": "memgpt.MemGPT",
    "a-mem": "a_mem.AMem",
    "memoryos": "memoryos.MemoryOS",
}
"""Each built-in memory's module and class. They are loaded on demand, to keep `--help` quick."""


@dataclass(frozen=True, kw_only=True)
class MemoryOptions(ModelOptions):
    memory: Annotated[str | object, f"{', '.join(MEMORIES)}, or your class as module:Name."] = (
        "full"
    )
    top_k: Annotated[
        Any, Option("Rounds to recall, and the k of recall@k. 5,10,20 tries each.", "K")
    ] = 10
    """One number, or a tuple of several."""
    embedder: Annotated[
        str | None, "A litellm embedding model for the memory, in place of the local ones."
    ] = None
    memory_model: Annotated[
        str | object | None, "Who makes the memory's own calls, if not the tested model."
    ] = None
    note_model: Annotated[str | object | None, "The same, for the notes memory alone."] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.top_k.split(",") if isinstance(self.top_k, str) else self.top_k
        listed = given if isinstance(given, list | tuple | range) and given else [given]
        ks = tuple(dict.fromkeys(checked("top_k", k, Count) for k in listed))
        object.__setattr__(self, "top_k", ks if len(ks) > 1 else ks[0])
        if self.memory_model is not None and self.note_model is not None:
            raise UsageError("Give memory_model or note_model, not both.")


@dataclass(frozen=True, kw_only=True)
class RecallOptions(MemoryOptions):
    """For a benchmark whose model answers from what was recalled, and nothing else."""

    context_tokens: Annotated[
        Count | None, "Drop the lowest-ranked or oldest recalled rounds beyond about this size."
    ] = None
    scenario: Annotated[tuple[str, ...], "Run only this scenario, named as in the data."] = ()
    subtask: Annotated[tuple[str, ...], "Run only this kind of question, named as in reports."] = ()


def each_k(top_k: Any) -> list[int]:
    """The option's values. The first gives the headline figures."""
    return [top_k] if isinstance(top_k, int) else list(top_k)
