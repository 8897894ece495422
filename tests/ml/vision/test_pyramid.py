import numpy as np
from PIL import Image

from ml.vision.faces import find_face
from ml.vision.fingerprint import fingerprint
from ml.vision.pyramid import Pyramid
from tests.photos import portrait


def test_squares_and_turns_are_pillows():
    rng = np.random.default_rng(0)
    image = Image.fromarray(rng.integers(1, 256, (30, 41, 3), np.uint8))
    for left, top, side in rng.integers((-70, -70, 1), 70, (500, 3)).tolist():
        expected = image.crop((left, top, left + side, top + side))
        assert np.array_equal(Pyramid(image).square(left, top, side).pixels, expected)
    for turns in range(4):
        expected = image.rotate(90 * turns, expand=True)
        assert np.array_equal(Pyramid(image).turned(turns).pixels, expected)


def test_shrinking_smooths_fine_grain_at_any_size():
    rng = np.random.default_rng(0)
    grain = Pyramid(rng.integers(0, 256, (723, 1283, 3), np.uint8))
    for width, height in rng.integers(2, 30, (50, 1)) * (7, 4):
        small = grain.resized(width, height)
        assert small.shape == (height, width, 3)
        assert small.std() < grain.pixels.std() * 3 * width / grain.width


def test_a_fingerprint_is_what_the_last_release_stored():
    image = portrait("visitor").resize((640, 480))
    stored = image.convert("L").resize((64, 48), Image.Resampling.BILINEAR, reducing_gap=3)
    found = np.frombuffer(fingerprint(Pyramid(image)), np.uint8).reshape(48, 64)
    assert np.abs(found - np.asarray(stored, int)).max() <= 1


def test_a_near_face_takes_one_pass_and_a_bystander_of_half_its_size_is_seen(
    recogniser, monkeypatch
):
    detector, sides = recogniser.detector, []
    detect = detector.detect
    monkeypatch.setattr(detector, "detect", lambda *a, **k: sides.append(k) or detect(*a, **k))
    for side in range(120, 421, 20):
        hall = Image.new("RGB", (640, 480), "grey")
        hall.paste(portrait("employee-3").resize((side, side)), (0, 20))
        hall.paste(portrait("visitor").resize((side // 2, side // 2)), (425, 100))
        face = find_face(detector, hall)
        assert face.detection.centre[0] < 425 and len(face.others) == 1, side
    sides.clear()
    find_face(detector, portrait("visitor"))
    assert sides == [{"side": 160}]
