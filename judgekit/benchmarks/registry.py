"""The benchmarks by name. Each has a light module of options, and a runner loaded on demand."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

from judgekit.errors import UsageError, suggest

if TYPE_CHECKING:
    from judgekit.benchmarks.protocol import Benchmark


@dataclass(frozen=True, kw_only=True)
class Options:
    """A benchmark's settings. Each field is at once a flag, a keyword and a key of a recipe.

    A field is `Annotated[TYPE, "help"]`. A stored run refuses a change to any field, except those
    in `SELECTING`, which choose the items, and those in `GRADING`, which only affect grading.
    """

    SELECTING: ClassVar[tuple[str, ...]] = ()
    GRADING: ClassVar[tuple[str, ...]] = ()

    system_prompt: Annotated[str | None, "An instruction for the model under test."] = None
    model_temperature: Annotated[float | None, "The tested model's temperature."] = None
    model_max_tokens: Annotated[int | None, "Cut the tested model's answers at this length."] = None
    image_side: Annotated[int, "Scale pictures down to this many pixels on the long side."] = 2048


class Listed(NamedTuple):
    package: str
    name: str
    """The runner's class. Its options are the class of this name followed by `Options`."""
    summary: str
    judged: bool = True
    """False for a game, which has neither data nor a judge."""
    previews: bool = False
    """Whether it reads layouts that the user maps, and so offers --preview."""

    @property
    def options(self) -> type[Options]:
        found: type[Options] = getattr(self._module("options"), f"{self.name}Options")
        return found

    @property
    def runner(self) -> "type[Benchmark[Any]]":
        found: type[Benchmark[Any]] = getattr(self._module("runner"), self.name)
        return found

    def _module(self, name: str) -> Any:
        return import_module(f"judgekit.benchmarks.{self.package}.{name}")


BENCHMARKS = {
    "mmrc": Listed(
        "mmrc", "MMRC", "MMRC-style memory and reasoning in long conversations.", previews=True
    ),
    "convbench": Listed("convbench", "ConvBench", "Perception, reasoning and creation, in turn."),
    "mem-gallery": Listed("memgallery", "MemGallery", "Long-term memory over dated chats."),
    "rng-pairs": Listed(
        "rng",
        "Pairs",
        "RNG-Bench: Matching Pairs. --model may also be optimal, random or forgetful:RATE.",
        judged=False,
    ),
    "rng-maze": Listed(
        "rng",
        "Maze",
        "RNG-Bench: 3D Maze. --model may also be optimal, random or forgetful:RATE.",
        judged=False,
    ),
}


def find_benchmark(name: str) -> Listed:
    if name not in BENCHMARKS:
        raise UsageError(
            f"There is no benchmark {name!r}.{suggest(str(name), BENCHMARKS)} "
            f"They are {', '.join(BENCHMARKS)}."
        )
    return BENCHMARKS[name]
