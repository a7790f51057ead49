"""A picture, known by its content, and the form of it that every provider and browser takes."""

import base64
import hashlib
import io
import threading
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from judgekit.core.errors import DataError, excerpt

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

_PORTABLE_FORMATS = ("JPEG", "PNG", "WEBP")
_PORTABLE_MODES = ("RGB", "RGBA", "L", "P")
_MAX_BYTES = 3_500_000  # Base64 brings this to just under the strictest provider's 5 MB.


class Image:
    """A picture in a file or in memory. A file is read when needed, so many can be held at once."""

    url: str | None = None

    def __init__(self, source: Path | bytes, name: str | None = None) -> None:
        self._source = source
        self.name = name or (str(source) if isinstance(source, Path) else "an image")

    def read(self) -> bytes:
        if isinstance(self._source, bytes):
            return self._source
        try:
            return self._source.read_bytes()
        except OSError as error:
            raise DataError(f"Cannot read the image {self.name}: {error.strerror}.") from error

    @cached_property
    def digest(self) -> str:
        """A hash of the bytes: what caches and runs know the picture by."""
        return hashlib.sha256(self.read()).hexdigest()[:32]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Image) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        # Another machine has no such file.
        return Image, (self.read(), self.name)

    def __repr__(self) -> str:
        return f"Image({self.name!r})"


class LinkedImage(Image):
    """A picture that is known only by its URL. judgekit never fetches it; a provider may."""

    def __init__(self, url: str) -> None:
        super().__init__(b"", url)
        self.url = url
        self.digest = hashlib.sha256(url.encode(errors="replace")).hexdigest()[:32]

    def read(self) -> bytes:
        raise DataError(
            f"The image {excerpt(self.url)} is a link, and judgekit fetches nothing. "
            "Download it, and give its path."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return LinkedImage, (self.url,)


def data_url(image: Image, side: int) -> str:
    """The picture, at most `side` pixels long, under the type that its bytes really have.

    A link stays a link.
    """
    if image.url:
        return image.url
    return _recent.fetch(image, side)


class _RecentPictures:
    """Keeps recent pictures encoded, since a conversation sends them again with every turn."""

    def __init__(self, capacity: int) -> None:
        self._free = capacity
        self._urls: dict[tuple[str, int], str] = {}
        self._lock = threading.Lock()

    def fetch(self, image: Image, side: int) -> str:
        key = (image.digest, side)
        with self._lock:
            url = self._urls.pop(key, None)
            if url is None:
                kind, data = portable(image, side)
                url = f"data:{kind};base64,{base64.b64encode(data).decode()}"
                self._free -= len(url)
            self._urls[key] = url
            while self._free < 0:
                self._free += len(self._urls.pop(next(iter(self._urls))))
        return url


_recent = _RecentPictures(capacity=96_000_000)


def portable(image: Image, side: int) -> tuple[str, bytes]:
    """The picture's media type and bytes: its own if they will do, and otherwise a JPEG."""
    from PIL import ExifTags, ImageOps
    from PIL import Image as Pillow

    data = image.read()
    try:
        with Pillow.open(io.BytesIO(data)) as opened:
            kind = opened.format
            if not (
                kind in _PORTABLE_FORMATS
                and opened.mode in _PORTABLE_MODES
                and max(opened.size) <= side
                and len(data) <= _MAX_BYTES
                # Providers do not turn a picture as its EXIF data says.
                and opened.getexif().get(ExifTags.Base.Orientation, 1) not in range(2, 9)
            ):
                picture = _in_eight_bits(opened)
                picture.thumbnail((side, side))
                upright = ImageOps.exif_transpose(picture).convert("RGBA")
                flat = Pillow.new("RGB", upright.size, "white")
                flat.paste(upright, mask=upright)
                flat.save(buffer := io.BytesIO(), "JPEG", quality=90)
                return "image/jpeg", buffer.getvalue()
    except (OSError, ValueError, Pillow.DecompressionBombError) as error:
        raise DataError(f"{image.name} cannot be read as an image: {error}.") from error
    return f"image/{str(kind).lower()}", data


def _in_eight_bits(picture: "Picture") -> "Picture":
    """Scales 16-bit greys down to 8 bits. Pillow's own conversion makes all above 255 white."""
    if not picture.mode.startswith("I"):
        return picture
    return picture.convert("I").point(lambda grey: grey / 257).convert("L")
