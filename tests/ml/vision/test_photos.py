import numpy as np
import pytest

from ml.api import PhotoError, Verifier
from ml.recognition.verification import compare
from ml.vision.align import FaceCrop, apply_transform, fit_similarity
from ml.vision.damage import DAMAGES
from ml.vision.decode import decode, read_photo
from ml.vision.faces import find_face
from tests.photos import MODELS, PHOTOS, VARIANTS, encode, photo, portrait, scene


def _embed(recogniser, data, fault="enrolment_fault"):
    reading = recogniser.read(decode(data))
    assert getattr(reading, fault) is None
    return reading.embedding


def _assert_same_result(recogniser, data):
    seen = _embed(recogniser, data)
    assert compare(recogniser.model, seen, _embed(recogniser, photo("employee-1"))).score > 0.5
    assert compare(recogniser.model, seen, _embed(recogniser, photo("employee-2"))).same
    assert not compare(recogniser.model, seen, _embed(recogniser, photo("visitor"))).same


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_photo_as_people_save_it_gives_the_clean_photos_result(recogniser, variant):
    _assert_same_result(recogniser, VARIANTS[variant](portrait("employee-1")))


@pytest.mark.parametrize("cut", ["brow to chin", "by the edge"])
def test_a_cropped_face_gives_the_clean_photos_result(recogniser, cut):
    image = portrait("employee-1")
    left, top, right, bottom = find_face(recogniser.detector, image).detection.box
    box = {
        "brow to chin": (left, top + 0.2 * (bottom - top), right, bottom),
        "by the edge": (left + 0.12 * (right - left), 0, *image.size),
    }[cut]
    seen = _embed(recogniser, encode(image.crop(box)), "door_fault")
    assert compare(recogniser.model, seen, _embed(recogniser, photo("employee-2"))).same
    assert not compare(recogniser.model, seen, _embed(recogniser, photo("visitor"))).same


def test_a_face_hidden_under_transparency_is_not_seen(recogniser):
    hidden = portrait("employee-1").convert("RGBA")
    hidden.putalpha(0)
    with pytest.raises(PhotoError, match="no face"):
        _embed(recogniser, encode(hidden, "PNG"))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_files_raise_nothing_but_a_photo_error():
    rng, refused = np.random.default_rng(0), 0
    for kind in ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM"):
        clean = encode(portrait("visitor").resize((40, 40)), kind)
        for _ in range(40):
            data = np.frombuffer(clean, np.uint8).copy()
            data[rng.integers(min(len(data), 200), size=3)] = rng.integers(256, size=3)
            try:
                assert decode(data.tobytes()).mode == "RGB"
            except PhotoError:
                refused += 1
    assert refused > 50


def test_a_large_file_is_refused_by_its_size(tmp_path):
    with (tmp_path / "large.jpg").open("wb") as file:
        file.truncate(2**32)
    with pytest.raises(PhotoError, match="20 MB"):
        read_photo(tmp_path / "large.jpg")


def test_a_labelled_set_takes_the_central_face_and_a_door_the_largest(recogniser):
    image = decode(scene("visitor", "employee-1", 300)).crop((0, 0, 1260, 480))
    largest, central = (find_face(recogniser.detector, image, s) for s in ("largest", "central"))
    assert largest.detection.centre[0] < 480 < central.detection.centre[0]


def test_alignment_recovers_any_similarity_transform():
    rng = np.random.default_rng(0)
    for a, b, x, y in rng.normal(size=(20, 4)):
        matrix, points = np.array([[a, -b, x], [b, a, y]]), rng.normal(size=(5, 2))
        np.testing.assert_allclose(fit_similarity(points, apply_transform(matrix, points)), matrix)


def test_a_stored_crop_embeds_exactly_as_its_photo(recogniser):
    crop = find_face(recogniser.detector, portrait("visitor")).crop
    assert np.array_equal(
        recogniser.embed(FaceCrop.from_png(crop.to_png())), recogniser.embed(crop)
    )


@pytest.mark.parametrize("kind", DAMAGES)
def test_stronger_damage_changes_a_face_more(recogniser, kind):
    crop = find_face(recogniser.detector, portrait("visitor")).crop

    def change(strength):
        damaged = DAMAGES[kind](crop.image, crop.landmarks, strength, np.random.default_rng(1))
        return np.abs(np.asarray(damaged, float) - np.asarray(crop.image)).mean()

    assert 0 < change(0.1) < change(1)


def test_the_python_api_takes_paths_and_bytes():
    verifier = Verifier(model_dir=MODELS)
    assert verifier.verify(str(PHOTOS / "employee-1.jpg"), photo("employee-2")).same
    assert verifier.embed(PHOTOS / "visitor.jpg").shape == (8, 128)
    with pytest.raises(PhotoError) as raised:
        verifier.embed(b"text")
    assert raised.value.code == "not_an_image"
