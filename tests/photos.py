"""The demo photos, and every input that the tests build from them."""

import io
import struct
import zlib
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

ROOT = Path(__file__).resolve().parent.parent
MODELS = ROOT / ".assets" / "models"
PHOTOS = ROOT / ".assets" / "photos"
SHARED = ROOT.parent / "shared" / "data"
# Each photo's head and shoulders.
_PORTRAITS = {
    "employee-1": (170, 0, 810, 640),
    "employee-2": (0, 80, 626, 706),
    "employee-3": (400, 150, 1100, 850),
    "visitor": (230, 0, 970, 740),
}


@cache
def portrait(name):
    return Image.open(PHOTOS / f"{name}.jpg").crop(_PORTRAITS[name]).resize((480, 480))


def encode(image, kind="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **({"quality": 92} if kind == "JPEG" else {}) | options)
    return buffer.getvalue()


def photo(name):
    return encode(portrait(name))


def dimmed(count, name="employee-3"):
    """Photos that each count as another, which a copy that was only moved does not."""
    return [encode(portrait(name).point(lambda v, n=n: v * (0.96 - n / 40))) for n in range(count)]


def frame(name="employee-3", number=0):
    """A 640x480 camera frame. Each number stands a little elsewhere, so it is a new frame."""
    canvas = Image.new("RGB", (640, 480), (120, 118, 110))
    canvas.paste(portrait(name), (20 + 7 * (number % 20), 3 * (number // 20)))
    return encode(canvas)


def scene(front, behind, behind_size=200):
    canvas = Image.new("RGB", (960, 480), (120, 118, 110))
    canvas.paste(portrait(front), (0, 0))
    canvas.paste(portrait(behind).resize((behind_size, behind_size)), (480, 0))
    return encode(canvas)


def _oriented(image, orientation):
    undo = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # members of Image.Transpose
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encode(image.transpose(undo[orientation]) if orientation > 1 else image, exif=exif)


def _transparent_border(image):
    image, alpha = image.convert("RGBA"), Image.new("L", image.size, 0)
    alpha.paste(255, (20, 0, image.width - 20, image.height))
    image.putalpha(alpha)
    return encode(image, "PNG")


VARIANTS = {
    **{f"exif {n}": lambda image, n=n: _oriented(image, n) for n in range(1, 9)},
    **{k: lambda image, k=k: encode(image, k) for k in ("WEBP", "BMP", "TIFF", "GIF")},
    "13 megapixels": lambda image: encode(image.resize((3120, 3120)).crop((0, 0, 3120, 4160))),
    "rgba": _transparent_border,
    "palette": lambda image: encode(image.quantize(256), "PNG"),
    "grey": lambda image: encode(image.convert("L")),
    "cmyk": lambda image: encode(image.convert("CMYK")),
    "pgm": lambda image: encode(image.convert("L"), "PPM"),
    "16-bit grey": lambda image: encode(
        Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 257), "PNG"
    ),
    "mpo": lambda image: encode(image, "MPO", save_all=True, append_images=[portrait("visitor")]),
}


def _declaring(width, height):
    png = bytearray(encode(Image.new("L", (8, 8)), "PNG"))
    png[16:24] = struct.pack(">II", width, height)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    return bytes(png)


# By the code that each must be refused with.
BROKEN = {
    "no bytes": ("empty_photo", lambda: b""),
    "text": ("not_an_image", lambda: b"this is not a photo\n" * 20),
    "cut short": ("damaged_photo", lambda: (data := frame())[: len(data) * 3 // 4]),
    "heic": ("heic_not_installed", lambda: b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(200)),
    "19,000 pixels a side": ("too_many_pixels", lambda: _declaring(19_000, 19_000)),
    "65 megapixels": ("too_many_pixels", lambda: _declaring(8_100, 8_100)),
    "over 20 MB": ("photo_too_large", lambda: frame() + bytes(20 * 2**20)),
}


def _plain(colour):
    grain = np.random.default_rng(0).normal(0, 3, (480, 640, 3))
    return encode(Image.fromarray((grain + colour).clip(0, 255).astype(np.uint8)))


FACELESS = {
    "wall": lambda: _plain((200, 200, 195)),
    "skin": lambda: _plain((224, 172, 140)),
    "near black": lambda: encode(portrait("employee-3").point(lambda level: level // 40)),
    "one pixel": lambda: encode(Image.new("RGB", (1, 1)), "PNG"),
    "one line": lambda: encode(Image.new("RGB", (4000, 1)), "PNG"),
}


def unreadable(name):
    """A mosaic, which the detector finds and the plain quality checks pass."""
    blocks = portrait(name).resize((24, 24), Image.Resampling.BOX)
    return encode(blocks.resize((480, 480), Image.Resampling.NEAREST))


def tiny_blurred_face():
    return encode(portrait("employee-1").resize((66, 66)).filter(ImageFilter.GaussianBlur(1)))
