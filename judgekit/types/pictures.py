"""Pictures in a form that every provider and browser takes."""

import base64
import io
import threading

from judgekit.errors import DataError
from judgekit.types.image import Image

_PORTABLE_FORMATS = ("JPEG", "PNG", "WEBP")
_PORTABLE_MODES = ("RGB", "RGBA", "L", "P")
_MAX_BYTES = 3_500_000  # Base64 brings this to just under the strictest provider's 5 MB.


def data_url(image: Image, side: int) -> str:
    """The picture, at most `side` pixels long, under the type that its bytes really have."""
    return _recent.fetch(image, side)


class _RecentPictures:
    """A conversation sends its pictures again with every turn, so recent ones stay encoded."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._urls: dict[tuple[str, int], str] = {}
        self._lock = threading.Lock()

    def fetch(self, image: Image, side: int) -> str:
        key = (image.digest, side)
        with self._lock:
            url = self._urls.pop(key, None)
            if url is None:
                kind, data = portable(image, side)
                url = f"data:{kind};base64,{base64.b64encode(data).decode()}"
                self._room -= len(url)
            self._urls[key] = url
            while self._room < 0:
                self._room += len(self._urls.pop(next(iter(self._urls))))
        return url


_recent = _RecentPictures(room=96_000_000)


def portable(image: Image, side: int) -> tuple[str, bytes]:
    """The picture's media type and bytes: its own if they will do, and otherwise a JPEG."""
    from PIL import Image as Pillow
    from PIL import ImageOps

    data = image.read()
    try:
        with Pillow.open(io.BytesIO(data)) as opened:
            kind = opened.format
            if not (
                kind in _PORTABLE_FORMATS
                and opened.mode in _PORTABLE_MODES
                and max(opened.size) <= side
                and len(data) <= _MAX_BYTES
            ):
                opened.thumbnail((side, side))
                upright = ImageOps.exif_transpose(opened).convert("RGBA")
                flat = Pillow.new("RGB", upright.size, "white")
                flat.paste(upright, mask=upright)
                flat.save(buffer := io.BytesIO(), "JPEG", quality=90)
                kind, data = "JPEG", buffer.getvalue()
    except (OSError, ValueError, Pillow.DecompressionBombError) as error:
        raise DataError(f"{image.name} cannot be read as an image: {error}.") from error
    return f"image/{str(kind).lower()}", data
