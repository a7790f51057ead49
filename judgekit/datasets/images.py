"""Taking in a picture: from a path, bytes, a data URL or Pillow."""

import base64
import io
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from judgekit.core.errors import DataError, excerpt
from judgekit.core.types import Image
from judgekit.datasets import limits

# Pillow can open others too, some of them by running outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF")


def load_image(source: Any, folder: Path | None = None, *, root: Path | None = None) -> Image:
    """A checked picture. Its type is taken from its bytes, whatever its name says.

    A path from a data file is relative to `folder`, and may not leave `root` (by default that
    same folder): a file that someone shared cannot have other files sent to a provider.
    """
    if isinstance(source, Image):
        return source
    if isinstance(source, Mapping) and source.keys() == {"bytes", "path"}:
        source = source["bytes"] or source["path"]  # As Hugging Face stores one in Parquet.
    if hasattr(source, "save") and hasattr(source, "mode"):
        buffer = io.BytesIO()
        source.convert("RGBA" if source.has_transparency_data else "RGB").save(buffer, "PNG")
        source = buffer.getvalue()
    if isinstance(source, str) and source.startswith("data:"):
        try:
            source = base64.b64decode("".join(source.partition(",")[2].split()), validate=True)
        except ValueError as error:
            raise DataError(f"The image {excerpt(source)} is not a base64 data URL.") from error
    if isinstance(source, bytes | bytearray):
        _check(io.BytesIO(source), len(source), "An image given as bytes")
        return Image(bytes(source))
    if not isinstance(source, str | os.PathLike):
        raise DataError(f"An image is a path, bytes or a data URL, not {excerpt(source)}.")
    if str(source).startswith(("http://", "https://")):
        raise DataError(
            f"The image {excerpt(source)} is a link, and judgekit fetches nothing. "
            "Download it, and give its path."
        )
    path = Path(source) if folder is None else inside(folder, os.fspath(source), root)
    if not os.path.isfile(path):  # noqa: PTH113 (Path raises on a long name)
        raise DataError(f"The image {path} does not exist.")
    _check(path, path.stat().st_size, str(path))
    return Image(path.absolute())


def inside(folder: Path, name: str, root: Path | None = None) -> Path:
    """The file that a data file in `folder` means by `name`. It must lie under `root`."""
    root = (root or folder).resolve()
    try:
        path = (folder / name.replace("\\", "/")).resolve()
    except (OSError, ValueError, RuntimeError) as error:
        raise DataError(f"{excerpt(name)} is not a usable path.") from error
    if not path.is_relative_to(root):
        raise DataError(
            f"{excerpt(name)} lies outside the data folder, {root}. Copy the file into that folder."
        )
    return path


def _check(file: Path | io.BytesIO, size: int, name: str) -> None:
    from PIL import Image as Pillow

    if size > limits.IMAGE_BYTES:
        raise DataError(f"{name} is over {limits.IMAGE_BYTES:,} bytes. Scale it down.")
    too_big = DataError(f"{name} has over {limits.IMAGE_PIXELS:,} pixels. Scale it down.")
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Pillow.open(file, formats=_FORMATS) as opened,
        ):
            if opened.width * opened.height > limits.IMAGE_PIXELS:
                raise too_big
            opened.draft(None, (1, 1))  # A JPEG then decodes at an eighth of its size.
            opened.load()
    except DataError:
        raise
    except Pillow.DecompressionBombError:
        raise too_big from None
    except (OSError, ValueError, SyntaxError) as error:
        raise DataError(
            f"{name} is damaged, or is not an image ({', '.join(_FORMATS)})."
        ) from error
