"""The model's readings, kept on disk, because fitting and measuring ask for the same ones."""

import hashlib
import json
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from platformdirs import user_cache_path
from tqdm import tqdm

from calibration.sets import Row
from judgekit.core.types import Verdict
from judgekit.judges.local.heads import Heads
from judgekit.judges.local.limits import obstacle_in
from judgekit.judges.local.model import ADAPTER, Infer, Logits, Pair, shared_model
from judgekit.judges.local.verdicts import verdict_despite, verdict_for
from judgekit.rubrics import Rubric

T = TypeVar("T")


def cached_model() -> Infer:
    name = hashlib.sha256(ADAPTER.read_bytes()).hexdigest()[:16]
    path = user_cache_path("judgekit-calibration", ensure_exists=True) / f"{name}.jsonl"
    path.touch()
    known = {tuple(pair): logits for pair, logits in map(json.loads, path.read_text().splitlines())}
    model, lock = shared_model().result(), threading.Lock()

    def infer(pair: Pair) -> Logits:
        if pair not in known:
            known[pair] = model(pair)
            with lock, path.open("a") as file:
                print(json.dumps([pair, known[pair]]), file=file)
        return known[pair]

    return infer


def verdict_on(row: Row, rubric: Rubric, infer: Infer | None, heads: Heads) -> Verdict:
    """What the judge would say with these heads. With no model, it is the lexical judge."""
    if obstacle := obstacle_in("local" if infer else "lexical", rubric, row.case):
        return verdict_despite(obstacle, rubric, row.case, heads)
    return verdict_for(rubric, row.case, infer, heads)


def for_each(work: Callable[[Row], T], rows: Sequence[Row]) -> list[T]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(tqdm(pool.map(work, rows), total=len(rows), leave=False, disable=None))
