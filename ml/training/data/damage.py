"""The damage that training sees: the evaluation's kinds, and wider forms of them."""

import math

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from scipy.signal import fftconvolve

from ml.types import Floats
from ml.vision import damage
from ml.vision.damage import Damage, Rng, eye_distance, stencil


def shake(image: Image.Image, points: Floats, strength: float, rng: Rng) -> Image.Image:
    """Blur along a curved path, in any direction and at an uneven speed."""
    heading = rng.uniform(0, 2 * np.pi) + np.linspace(0, rng.normal(0, 1), 64)
    speed = np.linspace(rng.uniform(0.3, 1), rng.uniform(0.3, 1), 64)
    path = np.cumsum(speed / speed.sum() * np.exp(1j * heading))
    path = (path - path.mean()) * (0.08 + 0.42 * strength) * eye_distance(points)
    reach = math.ceil(np.abs(path).max())
    edges = np.arange(-reach - 0.5, reach + 1)
    kernel = np.histogram2d(path.imag, path.real, [edges, edges])[0].astype(np.float32) / len(path)
    padded = np.pad(np.asarray(image, np.float32), [(reach, reach)] * 2 + [(0, 0)], mode="edge")
    blurred = fftconvolve(padded, kernel[..., None], "valid", axes=(0, 1))
    return Image.fromarray(blurred.round().clip(0, 255).astype(np.uint8))


def cloth_mask(image: Image.Image, points: Floats, strength: float, rng: Rng) -> Image.Image:
    """A mask of any colour, with pleats or a print, soft edges and uneven light."""
    ramp = np.linspace(-1, 1, image.width) * rng.normal(0, 0.2)
    ramp = 1 + ramp + np.linspace(-1, 1, image.height)[:, None] * rng.normal(0, 0.2)
    cloth = np.asarray(_fabric(image.size, rng)) * ramp[..., None]
    shape = stencil(image, points, [damage.mask_outline(strength, rng)], 255)
    edge = ImageFilter.GaussianBlur(rng.uniform(0, 0.03) * eye_distance(points))
    return Image.composite(
        Image.fromarray(cloth.clip(0, 255).astype(np.uint8)), image, shape.filter(edge)
    )


def patch(image: Image.Image, points: Floats, strength: float, rng: Rng) -> Image.Image:
    """Something in front of any part of the face."""
    turn = np.sort(rng.uniform(0, 2 * np.pi, 10))
    radii = (15 + 25 * strength) * rng.uniform(0.6, 1.4, 2)
    shape = np.stack([np.cos(turn), np.sin(turn)], axis=1) * radii + rng.uniform(20, 130, 2)
    return Image.composite(_fabric(image.size, rng), image, stencil(image, points, [shape], 255))


def reflecting_glasses(
    image: Image.Image, points: Floats, strength: float, rng: Rng
) -> Image.Image:
    """Lenses of any tint, which mirror their surroundings."""
    white = Image.new("RGB", image.size, "white")
    lenses = ImageOps.invert(damage.dark_glasses(white, points, strength, rng).convert("L"))
    tint = np.asarray(_fabric(image.size, rng)) * rng.uniform(0.15, 0.9)
    return Image.composite(Image.fromarray(tint.astype(np.uint8)), image, lenses)


def uneven_light(image: Image.Image, points: Floats, strength: float, rng: Rng) -> Image.Image:
    """Patches of light and shade, a colour cast, and stray light that veils the picture."""

    def field() -> Floats:
        coarse = Image.fromarray(rng.standard_normal(rng.integers(2, 7, 2), np.float32))
        return np.asarray(coarse.resize(image.size, Image.Resampling.BICUBIC))[..., None]

    sharpness = rng.choice([1, 1, 6])  # the sun casts hard edges
    gain = np.exp(np.tanh(sharpness * field()) * strength * rng.uniform(0.3, 1.2))
    light = np.asarray(image, np.float32) * gain * np.exp(rng.normal(0, 0.12, 3))
    veil = (strength * rng.uniform(0, 0.7) * (1 + 0.6 * field())).clip(0, 0.92)
    return Image.fromarray((light + veil * (255 - light)).clip(0, 255).astype(np.uint8))


def _fabric(size: tuple[int, int], rng: Rng) -> Image.Image:
    colour = rng.uniform(10, 245) + rng.normal(0, rng.choice([4, 15, 50]), 3)
    cells = (*rng.integers(2, 48, 2), rng.choice([1, 1, 3]))
    pattern = colour + rng.normal(0, rng.choice([2, 6, 15, 50]), cells)
    return Image.fromarray(pattern.clip(0, 255).astype(np.uint8)).resize(size)


# By how often each is drawn: most often what the pretrained network reads worst.
# Things worn come first, since the camera's faults act on them too.
_ODDS: dict[Damage, float] = {
    damage.mask: 0.4,
    cloth_mask: 0.8,
    damage.dark_glasses: 0.7,
    reflecting_glasses: 0.6,
    patch: 0.5,
    uneven_light: 3,
    damage.motion_blur: 2,
    shake: 1.2,
    damage.defocus: 0.6,
    damage.low_resolution: 1.4,
    damage.dark: 2.2,
    damage.jpeg: 1.2,
}


def damage_at_random(image: Image.Image, points: Floats, rng: Rng) -> Image.Image:
    """One kind, or two or three milder ones together."""
    kinds, odds = list(_ODDS), np.array(list(_ODDS.values()))
    count = rng.choice([1, 2, 3], p=[0.6, 0.27, 0.13])
    for index in sorted(rng.choice(len(kinds), count, replace=False, p=odds / odds.sum())):
        strength = rng.random() ** 0.7 if count == 1 else rng.uniform(0.1, 0.9 - 0.1 * count)
        image = kinds[index](image, points, strength, rng)
    is_infrared = rng.random() < 0.05
    return image.convert("L").convert("RGB") if is_infrared else image
