"""The model's readings, kept on disk, because fitting and measuring ask for the same ones."""

import hashlib
import json
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from platformdirs import user_cache_path
from tqdm import tqdm

from calibration.sets import Row
from judgekit.core.types import Verdict
from judgekit.judges.local.heads import Heads, shipped_heads
from judgekit.judges.local.limits import Route
from judgekit.judges.local.model import MODELS, Infer, Logits, Pair, shared_model
from judgekit.judges.local.verdicts import verdict_for
from judgekit.rubrics import Rubric

T = TypeVar("T")
_opening = threading.Lock()


def cached_model(grader: str) -> Infer | None:
    """None for the lexical judge."""
    with _opening:
        return _open(grader) if grader in MODELS else None


@cache
def _open(grader: str) -> Infer:
    name = hashlib.sha256(MODELS[grader].adapter.read_bytes()).hexdigest()[:16]
    path = user_cache_path("judgekit-calibration", ensure_exists=True) / f"{name}.jsonl"
    path.touch()
    known = {tuple(pair): logits for pair, logits in map(json.loads, path.read_text().splitlines())}
    model, lock = shared_model(grader).result(), threading.Lock()

    def infer(pair: Pair) -> Logits:
        if pair not in known:
            known[pair] = model(pair)
            with lock, path.open("a") as file:
                print(json.dumps([pair, known[pair]]), file=file)
        return known[pair]

    return infer


def cached_verdict(rubric: Rubric, row: Row, route: Route, heads: Heads | None = None) -> Verdict:
    """The judge's verdict by this route, with the shipped heads unless others are given."""
    infer = None if route.obstacle else cached_model(route.grader)
    return verdict_for(rubric, row.case, route, infer, heads or shipped_heads(route.grader))


def for_each(work: Callable[[Row], T], rows: Sequence[Row]) -> list[T]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(tqdm(pool.map(work, rows), total=len(rows), leave=False, disable=None))
