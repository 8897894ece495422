"""What poor cameras and covered faces do to a photo, for training and for evaluation.

Sizes are in eye distances, so one strength means the same on a crop and on a whole frame.
Strength runs from 0 (barely visible) to 1 (the worst that a door should expect).
"""

import io
import math
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from ml.types import Floats
from ml.vision.align import DLIB_POINTS, apply_transform, fit_similarity

Rng = np.random.Generator
Damage = Callable[[Image.Image, Floats, float, Rng], Image.Image]

_FILTERS = [Image.Resampling.BOX, Image.Resampling.BILINEAR, Image.Resampling.BICUBIC]
_MASK_COLOURS = [(160, 200, 230), (235, 235, 235), (25, 25, 30), (110, 160, 210)]


def low_resolution(image: Image.Image, points: Floats, strength: float, rng: Rng) -> Image.Image:
    scale = min(24 * 0.25**strength / eye_distance(points), 1)  # 24 to 6 pixels between the eyes
    width, height = (max(round(side * scale), 1) for side in image.size)
    small = image.resize((width, height), _FILTERS[rng.integers(3)])
    return small.resize(image.size, _FILTERS[rng.integers(1, 3)])


def motion_blur(image: Image.Image, points: Floats, strength: float, rng: Rng) -> Image.Image:
    reach = math.ceil((0.04 + 0.21 * strength) * eye_distance(points))
    angle = rng.normal(0, 0.8)  # people mostly pass a door sideways
    padded = np.pad(np.asarray(image), ((reach, reach), (reach, reach), (0, 0)), mode="edge")
    steps = np.linspace(-reach, reach, min(2 * reach + 1, 33))
    total = np.zeros((image.height, image.width, 3), np.uint16)
    for step in steps:
        x, y = reach + round(step * math.cos(angle)), reach + round(step * math.sin(angle))
        total += padded[y : y + image.height, x : x + image.width]
    return Image.fromarray((total // len(steps)).astype(np.uint8))


def defocus(image: Image.Image, points: Floats, strength: float, rng: Rng) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur((0.015 + 0.065 * strength) * eye_distance(points)))


def dark(image: Image.Image, points: Floats, strength: float, rng: Rng) -> Image.Image:
    gain = 0.6 * 0.2**strength * rng.uniform(0.9, 1.1, 3).astype(np.float32)
    light = 255 * (np.asarray(image, np.float32) / 255) ** rng.uniform(1, 1.4) * gain
    # Sensor grain is as fine as the sensor's pixels, which a crop has often enlarged.
    width, height = (max(round(side / rng.uniform(1, 1.6)), 1) for side in image.size)
    grain = rng.standard_normal((height, width, rng.choice([1, 3, 3])), np.float32)
    rows, columns = np.arange(image.height) * height, np.arange(image.width) * width
    grain = grain[rows // image.height][:, columns // image.width]
    light = (light + grain * rng.uniform(2, 4 + 4 * strength)).clip(0, 255)
    if rng.random() < 0.25:  # automatic gain brightens the picture and its noise
        light = (light * rng.uniform(1, 1 / gain.mean())).clip(0, 255)
    return Image.fromarray(light.astype(np.uint8))


def jpeg(image: Image.Image, points: Floats, strength: float, rng: Rng) -> Image.Image:
    scale = min(rng.uniform(28, 56) / eye_distance(points), 1)
    width, height = (max(round(side * scale), 1) for side in image.size)
    buffer = io.BytesIO()
    image.resize((width, height)).save(buffer, "JPEG", quality=round(40 * 0.15**strength))
    return Image.open(buffer).resize(image.size, Image.Resampling.BILINEAR)


def mask(image: Image.Image, points: Floats, strength: float, rng: Rng) -> Image.Image:
    outline = mask_outline(strength, rng)
    colour = _MASK_COLOURS[rng.integers(4)] if rng.random() < 0.6 else rng.integers(0, 256, 3)
    shades = np.multiply.outer(rng.normal(1, rng.uniform(0, 0.1), (12, 4)), colour)
    cloth = Image.fromarray(shades.clip(0, 255).astype(np.uint8)).resize(image.size)
    shape = outline + rng.normal(0, 1.5, outline.shape)
    return Image.composite(cloth, image, stencil(image, points, [shape], 255))


def mask_outline(strength: float, rng: Rng) -> Floats:
    """In the coordinates of dlib's chip."""
    bridge = 84 - 24 * strength
    half, cheek = rng.uniform(44, 66), bridge + rng.uniform(0, 16)
    chin, jaw = rng.uniform(130, 155), rng.uniform(0.45, 1)
    side = [(half, cheek), (half * (0.7 + 0.3 * jaw), 112), (half * jaw * 0.9, chin)]
    outline = [(0, bridge), *side, (0, chin + 4), *[(-x, y) for x, y in side[::-1]]]
    return np.array(outline) + (75, 0)


def dark_glasses(image: Image.Image, points: Floats, strength: float, rng: Rng) -> Image.Image:
    turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.stack([np.cos(turn), np.sin(turn)], axis=1)
    squared_off = np.sign(circle) * np.abs(circle) ** rng.uniform(0.3, 1)
    lens = squared_off * (rng.uniform(19, 29), 10 + 8 * strength + rng.uniform(0, 4))
    level, thickness = 46 + rng.uniform(-2, 4), rng.uniform(1, 4)
    bar = np.array([(18, -thickness), (132, -thickness), (132, thickness), (18, thickness)])
    shapes = [lens + (46, level), lens + (104, level), bar + (0, level - rng.uniform(1, 7))]
    red, green, blue = (rng.integers(0, 35) + rng.integers(0, 15, 3)).tolist()
    opacity = min(round(190 + 110 * strength), 255)
    tint = Image.new("RGB", image.size, (red, green, blue))
    return Image.composite(tint, image, stencil(image, points, shapes, opacity))


DAMAGES: dict[str, Damage] = {
    damage.__name__: damage
    for damage in (mask, dark_glasses, motion_blur, defocus, low_resolution, dark, jpeg)
}


def eye_distance(points: Floats) -> float:
    """As the face would show it from the front, so that a turned head is damaged no more."""
    return 56 * float(np.hypot(*fit_similarity(DLIB_POINTS, points)[:, 0]))


def stencil(image: Image.Image, points: Floats, shapes: list[Floats], level: int) -> Image.Image:
    """Fill polygons, given in the coordinates of dlib's chip, where they fall on this face."""
    to_image = fit_similarity(DLIB_POINTS, points)
    drawn = Image.new("L", image.size)
    for shape in shapes:
        ImageDraw.Draw(drawn).polygon(apply_transform(to_image, shape).ravel().tolist(), level)
    return drawn
