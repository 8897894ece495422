"""What is wrong with a door's camera, judged from the measures of the faces that it sends."""

from collections.abc import Mapping

# Each limit lies a little before the point at which the door starts to refuse frames.
LEAST_BRIGHTNESS, LEAST_SIZE, LEAST_SHARPNESS, LEAST_FRAME_RATE = 40, 45, 0.28, 4
_BACKLIT_BELOW, _BRIGHT_BACKGROUND = 60, 90

ADVICE = {
    "too_dark": "Faces are too dark. Light them from the front, or lengthen the exposure.",
    "backlit": (
        "Faces are backlit. Point the camera away from the window or lamp, or turn on its "
        "backlight compensation."
    ),
    "too_small": "Faces are too small. Move the camera closer, zoom in, or use a larger stream.",
    "blurred": "Faces are blurred. Clean and focus the lens, and shorten the shutter time.",
    "few_frames": (
        "There are too few frames for proof of life. Use a video stream of about ten a second."
    ),
}


def problems_of(quality: Mapping[str, float]) -> list[str]:
    """A small or dark face also measures as blurred, so blur is named only by itself."""
    brightness, background = quality["brightness"], quality.get("background", 0)
    found = []
    if brightness < _BACKLIT_BELOW and background >= max(2 * brightness, _BRIGHT_BACKGROUND):
        found.append("backlit")
    elif brightness < LEAST_BRIGHTNESS:
        found.append("too_dark")
    if quality["size"] < LEAST_SIZE:
        found.append("too_small")
    return found or ["blurred"] * (quality["sharpness"] < LEAST_SHARPNESS)
