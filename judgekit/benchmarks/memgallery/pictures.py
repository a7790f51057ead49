"""Opening the pictures that a run needs, and only inside the data's own folders."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from judgekit.benchmarks.memgallery.memory import Round
from judgekit.benchmarks.memgallery.scenarios import Question, Scenario
from judgekit.datasets import load_image
from judgekit.datasets.images import inside
from judgekit.errors import DataError, excerpt
from judgekit.types import digest

_Owner = TypeVar("_Owner", Round, Question)


def with_pictures(scenario: Scenario, mode: str) -> Scenario:
    """The scenario with each picture that `mode` sends, or that has to be captioned."""

    def attach(owner: _Owner) -> _Owner:
        name = scenario.image_paths.get(owner.id)
        asked = isinstance(owner, Question)
        if name is None:
            return owner
        required = mode == "pixels" or not owner.caption
        if not required and not (asked and mode == "captions"):
            return owner
        where = f"{scenario.file}, {'question' if asked else 'round'} {excerpt(owner.id, 99)}"
        try:
            path = _locate(scenario.file, name)
            if os.path.isfile(path):  # noqa: PTH113 (Path raises on a long name)
                return replace(owner, image=load_image(path))
        except DataError as error:
            raise DataError(f"{where}: {error}") from error
        if required:
            advice = "or use --images captions" if owner.caption else "or write its image_caption"
            raise DataError(f"{where}: the image {path} does not exist. Download it, {advice}.")
        return owner

    rounds, questions = tuple(map(attach, scenario.rounds)), tuple(map(attach, scenario.questions))
    owners: tuple[Round | Question, ...] = (*rounds, *questions)
    marks = [owner.image and owner.image.digest for owner in owners]
    return replace(
        scenario,
        rounds=rounds,
        questions=questions,
        fingerprint=digest(scenario.fingerprint, marks),
    )


def _locate(file: Path, name: str) -> Path:
    """A picture lies under the scenario's own folder, or in the `image` folder beside that.

    The folder above is not allowed as a whole: for a file in Downloads, it is the user's home.
    """
    folder = file.parent.resolve()
    path = inside(folder, name, folder.parent)
    if not (path.is_relative_to(folder) or path.is_relative_to(folder.parent / "image")):
        raise DataError(
            f"{excerpt(name)} lies outside the data folder. Copy the file into "
            f"{folder.parent / 'image'}."
        )
    return path
