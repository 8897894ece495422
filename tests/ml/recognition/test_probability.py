"""The default model's probability and interval, on real faces, sharp and blurred."""

from itertools import pairwise

import numpy as np
import pytest
from PIL import Image
from PIL.ImageFilter import GaussianBlur

from ml.matching.scores import spread
from ml.recognition.verification import compare
from ml.vision.faces import find_face


@pytest.fixture(scope="module")
def people(lfw, recogniser):
    """Each one's first photo, then three more by the radius of their blur."""

    def embed(path, radius):
        photo = Image.open(path).filter(GaussianBlur(radius))
        return recogniser.embed(find_face(recogniser.detector, photo, "central").crop)

    return [
        (embed(paths[0], 0), {r: [embed(path, r) for path in paths[1:4]] for r in (0, 4)})
        for paths in lfw[:40]
    ]


def test_the_interval_holds_the_next_photo_and_widens_with_blur(people, model):
    widths = []
    for radius in (0, 4):
        found = [[compare(model, first, one) for one in rest[radius]] for first, rest in people]
        steps = [(a.uncertainty.interval, b.probability) for own in found for a, b in pairwise(own)]
        assert 0.8 < np.mean([low <= following <= high for (low, high), following in steps]) < 1
        widths.append(np.median([high - low for (low, high), _ in steps]))
    assert widths[1] > 3 * widths[0]


def test_a_low_score_says_less_against_a_blurred_photo(people, model):
    sharp, blurred = (np.median([spread(rest[r][0]) for _, rest in people]) for r in (0, 4))
    ratio = model.calibration.evidence.log_ratio
    assert ratio(np.array(0.1), blurred, sharp) > ratio(np.array(0.1), sharp, sharp) + 0.5
