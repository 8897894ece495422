import numpy as np
import pytest

from ml.vision.align import FaceCrop
from ml.vision.decode import decode
from ml.vision.faces import find_face
from ml.vision.same_photo import is_same_photo
from tests.photos import dimmed, encode, photo, portrait


@pytest.mark.parametrize("side", [200, 480, 1600])
def test_a_photo_is_known_wherever_its_landmarks_were_placed(recogniser, side):
    rng = np.random.default_rng(side)
    face = find_face(recogniser.detector, portrait("employee-1").resize((side, side)))
    for _ in range(10):
        moved = face.detection.landmarks + rng.normal(0, 0.02 * face.detection.size, (5, 2))
        assert is_same_photo(FaceCrop.cut(face.photo, moved), face.crop)


def test_a_copy_that_was_saved_again_is_the_same_and_another_photo_is_not(recogniser):
    def is_same(data):
        both = (photo("employee-3"), data)
        return is_same_photo(*(find_face(recogniser.detector, decode(one)).crop for one in both))

    assert is_same(encode(portrait("employee-3"), quality=75))
    assert not any(map(is_same, (photo("employee-2"), photo("visitor"), *dimmed(1))))
