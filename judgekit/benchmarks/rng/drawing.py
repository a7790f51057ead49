"""Text and encoding for the games' pictures, which are drawn only when they are needed."""

import io
from collections.abc import Callable, Mapping
from functools import cache, cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path

from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from judgekit.core.types import Image, digest

Canvas = Pillow.Image
Colour = tuple[int, int, int]
BOLD, MONO = "DejaVuSans-Bold", "DejaVuSansMono"


@cache
def font(name: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """One of the fonts that matplotlib ships, so that every machine draws the same letters."""
    spec = find_spec("matplotlib")  # Finding it costs nothing; importing it takes a while.
    file = Path((spec and spec.origin) or "").parent / "mpl-data" / "fonts" / "ttf" / f"{name}.ttf"
    if not file.is_file():
        return ImageFont.load_default(size)
    return ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC)


@lru_cache(maxsize=2048)
def text_mask(text: str, name: str, size: int) -> Canvas:
    """A mask of the text. It is cached, since it costs more than all the rest of a frame."""
    face = font(name, size)
    mask = Pillow.new("L", (round(face.getlength(text)), round(size * 1.2)))
    ImageDraw.Draw(mask).text((0, 0), text, fill=255, font=face)
    return mask


def jpeg(canvas: Canvas, quality: int, side: int | None) -> bytes:
    """Scales and encodes a picture once, since every later call of the episode sends it again."""
    if side:
        canvas.thumbnail((side, side))
    canvas.save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return buffer.getvalue()


def png(canvas: Canvas) -> bytes:
    canvas.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def shrunk(picture: Image, side: int) -> bytes:
    """A small copy, for a page that holds hundreds."""
    with Pillow.open(io.BytesIO(picture.read())) as canvas:
        canvas.thumbnail((side, side), Pillow.Resampling.HAMMING)
        canvas.save(buffer := io.BytesIO(), "WEBP", quality=45, method=2)
    return buffer.getvalue()


class LazyImage(Image):
    """A picture that is drawn when its bytes are first asked for."""

    def __init__(self, draw: Callable[[], bytes], name: str) -> None:
        self._draw = draw
        self.name = name

    @cached_property
    def _bytes(self) -> bytes:
        return self._draw()

    def read(self) -> bytes:
        return self._bytes


class ImageCache:
    """An episode's pictures, keyed by what they show, so that none is drawn twice."""

    def __init__(self, kept: Mapping[str, Image] | None = None) -> None:
        self.pictures = dict(kept or {})
        self.blank = False
        """Set once a dry run is past its cached replies, and needs only to count the pictures."""

    def picture(self, name: str, subject: object, draw: Callable[[], bytes]) -> Image:
        if self.blank:
            return Image(b"", name)
        key = digest(name, subject)[:16]
        if key not in self.pictures:
            self.pictures[key] = LazyImage(draw, name)
        return self.pictures[key]
