"""The benchmarks by name. Each has a light module of options, and a runner loaded on demand."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from judgekit.benchmarks.options import BenchmarkOptions
from judgekit.core.errors import UsageError, suggest

if TYPE_CHECKING:
    from judgekit.benchmarks.protocol import Benchmark


class BenchmarkEntry(NamedTuple):
    package: str
    name: str
    """The runner's class. Its options are the class of this name followed by `Options`."""
    summary: str
    example: str = "--data sample --model openai/gpt-5.6-terra --judge local --dry-run"
    """The flags that its help shows."""
    judged: bool = True
    """False for a game, which has neither data nor a judge."""
    previews: bool = False
    """Whether it reads layouts that the user maps, and so offers --preview."""

    @property
    def tests_judges(self) -> bool:
        return self.package == "judging"

    @property
    def options(self) -> type[BenchmarkOptions]:
        found: type[BenchmarkOptions] = getattr(self._module("options"), f"{self.name}Options")
        return found

    @property
    def runner(self) -> "type[Benchmark[Any]]":
        found: type[Benchmark[Any]] = getattr(self._module("runner"), self.name)
        return found

    def _module(self, name: str) -> Any:
        return import_module(f"judgekit.benchmarks.{self.package}.{name}")


def _for_judges(summary: str) -> BenchmarkEntry:
    example = "--data sample --judge openai/gpt-5.6-terra --dry-run"
    return BenchmarkEntry("judging", "JudgeBenchmark", summary, example)


BENCHMARKS = {
    "mmrc": BenchmarkEntry(
        "mmrc", "MMRC", "MMRC-style memory and reasoning in long conversations.", previews=True
    ),
    "convbench": BenchmarkEntry(
        "convbench",
        "ConvBench",
        "Perception, reasoning and creation, in turn.",
        "--data sample --model openai/gpt-5.6-terra --judge openai/gpt-5.6-terra --dry-run",
    ),
    "mem-gallery": BenchmarkEntry("memgallery", "MemGallery", "Long-term memory over dated chats."),
    "locomo": BenchmarkEntry("locomo", "LoCoMo", "Memory of very long conversations, in text."),
    "rng-pairs": BenchmarkEntry(
        "rng",
        "Pairs",
        "RNG-Bench: Matching Pairs. --model may also be optimal, random or forgetful:RATE.",
        "--model optimal --size 4x4 --seeds 0-4",
        judged=False,
    ),
    "rng-maze": BenchmarkEntry(
        "rng",
        "Maze",
        "RNG-Bench: 3D Maze. --model may also be optimal, random or forgetful:RATE.",
        "--model forgetful:0.1 --size 7 --seeds 0-4",
        judged=False,
    ),
    "judgebench": _for_judges("Test a judge on pairs in which one answer is objectively wrong."),
    "llmbar": _for_judges("Test a judge on pairs in which the wrong answer looks better."),
    "rm-bench": _for_judges("Test a judge on right and wrong answers in three styles."),
    "rewardbench2": _for_judges("Test a judge on picking the right answer out of four."),
}


def find_benchmark(name: str) -> BenchmarkEntry:
    if name not in BENCHMARKS:
        raise UsageError(
            f"There is no benchmark {name!r}.{suggest(str(name), BENCHMARKS)} "
            f"They are {', '.join(BENCHMARKS)}."
        )
    return BENCHMARKS[name]
