from functools import partial

import numpy as np
import pytest

from ml.matching.cohort import CalibrationCohort, Frames
from ml.matching.impostors import ImpostorDistribution
from ml.matching.tail import deviate_at, share_above
from ml.models.model_file import load_model
from ml.models.shipped import BUILT_IN
from tests.ml.matching.test_matching import SCORER, person


@pytest.fixture
def prior(model):
    return ImpostorDistribution.prior(model.calibration)


def _site(prior, shift, count, seed=0):
    deviates = [deviate_at(rate) for rate in np.random.default_rng(seed).random(count)]
    return prior.calibration.score_at(shift + np.array(deviates))


@pytest.mark.parametrize("shift", [0, 0.8, 2])
def test_the_threshold_keeps_a_rate_too_small_to_count(prior, shift):
    site = prior.updated(_site(prior, shift, 20_000), 20_000)
    true_rate = share_above(prior.calibration.deviate_of(site.threshold(1e-6)) - shift)
    assert 1e-6 / 3 < true_rate < 3e-6


def test_little_evidence_leaves_the_threshold_high(prior):
    little, much = (prior.updated(_site(prior, 0, 5000), count) for count in (3, 3000))
    assert little.threshold(1e-4) > much.threshold(1e-4) + 0.01
    assert prior.threshold(1e-4) > prior.calibration.threshold(1e-5)


def test_evidence_adds_up_in_any_order(prior):
    first, second = _site(prior, 0.5, 500), _site(prior, 1, 300, seed=1)
    one, other = (
        prior.updated(first, 50).updated(second, 30),
        prior.updated(second, 30).updated(first, 50),
    )
    np.testing.assert_allclose(one.log_weights, other.log_weights)
    halves = prior.updated(first, 25).updated(first, 25)
    np.testing.assert_allclose(halves.log_weights, prior.updated(first, 50).log_weights)


def test_the_reported_rate_and_its_interval_cover_the_sites_true_rate(prior):
    site = prior.updated(_site(prior, 0.5, 200_000), 20_000)
    expected, low, high = site.false_match_rate(float(prior.calibration.score_at(4.0)))
    assert low < share_above(3.5) < high and expected == pytest.approx(share_above(3.5), rel=0.5)


def test_a_doors_shift_is_carried_to_another_distribution(prior):
    site, door = (prior.updated(_site(prior, shift, 20_000), 20_000) for shift in (0, 0.8))
    assert door.shift_from(site) == pytest.approx(0.8, abs=0.15)
    deviate = prior.calibration.deviate_of(site.shifted(0.8).threshold(1e-4))
    assert deviate == pytest.approx(3.72 + 0.8, abs=0.15)


def test_a_site_where_strangers_score_higher_believes_a_score_less(prior):
    web, studio = (prior.updated(_site(prior, shift, 5000), 5000) for shift in (0, 1))
    ratio = partial(prior.calibration.evidence.log_ratio, np.array(0.2), 0.01, 0.01)
    assert ratio(studio.score_shift) < ratio(web.score_shift) - 2


def test_the_rehearsal_gain_comes_off_enrolment_photos_and_not_off_a_doors_frames():
    model = load_model(BUILT_IN["resnet29"])
    rng = np.random.default_rng(0)
    people = {str(number): person(rng, 3) for number in range(60)}
    # So that these people score higher than the web's, and a door's frames can only raise that.
    table = tuple(score - 0.25 for score in model.calibration.stranger_scores)
    frames = Frames(np.concatenate(list(people.values())), np.repeat(list(people), 3).tolist())
    plain, corrected = (
        CalibrationCohort(
            people,
            SCORER,
            model.calibration.model_copy(update={"rehearsal_gain": gain, "stranger_scores": table}),
        )
        for gain in (0, 0.03)
    )
    assert plain.impostors.threshold(1e-4) - corrected.impostors.threshold(1e-4) > 0.015
    at_a_door = corrected.impostors_with(frames).threshold(1e-4)
    assert at_a_door > corrected.impostors.threshold(1e-4) + 0.005
