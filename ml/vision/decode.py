"""The one place where bytes become an upright 8-bit RGB image."""

import io
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError, features

from ml.types import PhotoError

MAX_PHOTO_BYTES = 20 * 1024 * 1024
# In megapixels. Each limit keeps decoding under about 500 MB.
_USUAL_LIMIT = 65  # a phone's "64 megapixels" are 6936×9248
_PLAIN_JPEG_LIMIT = 210  # it is shrunk as it is read
_LIMITS = {"WEBP": 25, "AVIF": 25}  # their decoders hold the whole picture four times
_SCAN_OF_ONE_COLOUR = b"\xff\xda\x00\x08\x01"
# Larger photos are shrunk by a whole factor while the long side stays at least this.
_WORKING_SIDE = 1600
_FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM"]
_FORMATS += ["AVIF"] * features.check_module("avif")
_BAND_PIXELS = 1_000_000
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")

Image.MAX_IMAGE_PIXELS = _PLAIN_JPEG_LIMIT * 10**6

with suppress(ImportError):
    import pillow_heif

    pillow_heif.register_heif_opener()
    _FORMATS.append("HEIF")


def photo_too_large() -> PhotoError:
    return PhotoError("photo_too_large", f"the photo is over {MAX_PHOTO_BYTES >> 20} MB")


def read_photo(path: Path) -> bytes:
    """Read a photo file, or refuse it by its size before reading."""
    if path.stat().st_size > MAX_PHOTO_BYTES:
        raise photo_too_large()
    return path.read_bytes()


def decode(data: bytes) -> Image.Image:
    if not data:
        raise PhotoError("empty_photo", "the photo has no bytes")
    if len(data) > MAX_PHOTO_BYTES:
        raise photo_too_large()
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > (limit := _megapixel_limit(image, data)) * 10**6:
            raise _too_many_pixels(limit)
        return _load(image)
    except Image.DecompressionBombError:
        raise _too_many_pixels(_PLAIN_JPEG_LIMIT) from None
    except UnidentifiedImageError:
        raise _unsupported(data) from None
    except (MemoryError, PhotoError):
        raise
    except Exception as error:  # Pillow's parsers raise many unrelated types on damaged files
        raise PhotoError("damaged_photo", "the photo is cut short or damaged") from error


def shrunk_by(decoded: Image.Image) -> float:
    return decoded.info["shrunk_by"]


def _megapixel_limit(image: Image.Image, data: bytes) -> int:
    # A JPEG in several scans must be held whole until its last one.
    is_jpeg = image.format in ("JPEG", "MPO")
    is_in_scans = image.info.get("progressive") or (
        image.mode != "L" and _SCAN_OF_ONE_COLOUR in data
    )
    if is_jpeg and not is_in_scans:
        return _PLAIN_JPEG_LIMIT
    return _LIMITS.get(image.format or "", _USUAL_LIMIT)


def _too_many_pixels(limit: int) -> PhotoError:
    return PhotoError(
        "too_many_pixels", f"the photo is over {limit} megapixels; send a smaller JPEG"
    )


def _unsupported(data: bytes) -> PhotoError:
    if data[4:12] in _HEIC_BRANDS and "HEIF" not in _FORMATS:
        return PhotoError(
            "heic_not_installed", "HEIC photos need Postern's `heic` extra; or send a JPEG"
        )
    return PhotoError("not_an_image", "not a JPEG, PNG, WebP, AVIF, BMP, TIFF, GIF or PGM image")


def _load(image: Image.Image) -> Image.Image:
    long_side = max(image.size)
    shrink = max(long_side // _WORKING_SIDE, 1)
    image.draft(None, (math.ceil(image.width / shrink), math.ceil(image.height / shrink)))
    image.load()
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    image = _shrunk_rgb(image, max(max(image.size) // _WORKING_SIDE, 1))
    if orientation != 1:
        image.getexif()[ExifTags.Base.Orientation] = orientation
        ImageOps.exif_transpose(image, in_place=True)
    # GPS tags and the like must not follow the pixels into a stored crop.
    image.info = {"shrunk_by": long_side / max(image.size)}
    return image


def _shrunk_rgb(image: Image.Image, shrink: int) -> Image.Image:
    """Convert and shrink a band at a time, so that a huge photo is never copied whole."""
    if image.mode == "RGB" and not image.has_transparency_data:
        return image.reduce(shrink) if shrink > 1 else image
    rows = shrink * math.ceil(_BAND_PIXELS / image.width / shrink)
    white = None
    if image.mode.startswith("I") or image.mode == "F":
        brightest = max(np.asarray(band).max() for band in _bands(image, rows))
        white = next((top for top in (1, 255, 4095) if brightest <= top), 65535)
    small = Image.new("RGB", (math.ceil(image.width / shrink), math.ceil(image.height / shrink)))
    for number, band in enumerate(_bands(image, rows)):
        small.paste(_to_rgb(band, white).reduce(shrink), (0, number * rows // shrink))
    return small


def _bands(image: Image.Image, rows: int) -> Iterator[Image.Image]:
    for top in range(0, image.height, rows):
        yield image.crop((0, top, image.width, min(top + rows, image.height)))


def _to_rgb(image: Image.Image, white: int | None) -> Image.Image:
    if white:
        # Pillow clips deep greys at 255 instead of scaling them.
        levels = np.asarray(image, dtype=np.float32)
        image = Image.fromarray((levels * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        # Use what a viewer shows, never the colours hidden under transparent pixels.
        overlay = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(overlay, mask=overlay)
    return image if image.mode == "RGB" else image.convert("RGB")
