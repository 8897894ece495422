import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from ml.matching.calibration import rate_per_comparison
from ml.matching.consistency import weakest_split
from ml.matching.density import LocalDensity
from ml.matching.fusion import fuse
from ml.matching.gallery import Gallery
from ml.matching.scores import Scorer, lower_bound, mean_and_half_width, score_table, unit
from ml.matching.tail import deviate_at, share_above
from ml.matching.templates import (
    Embeddings,
    TemplatePosterior,
    build_templates,
    posterior_sd,
)
from ml.matching.uncertainty import belief, identification_log_odds

# Its unit of distance is 1 everywhere.
SCORER = Scorer(LocalDensity([np.zeros((33, 1))]), 0.1, frame_gain=0.175, photo_distance=0.7)


def person(rng, photos, doubt=0.01):
    noisy = rng.normal(size=32) + 0.6 * rng.normal(size=(photos, 1, 32))
    return unit(unit(noisy) + doubt * rng.normal(size=(photos, 8, 32))).astype(np.float32)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_score_is_the_lower_bound_of_same_draw_distances(rng):
    enrolled, probe = person(rng, 2), person(rng, 1)
    each = 1 - np.linalg.norm(unit(enrolled.mean(0)) - probe[0], axis=1) - 0.1 / 2
    expected = each.mean() - stats.t.ppf(0.95, 7) * each.std(ddof=1)
    assert score_table(SCORER.probes(probe), SCORER.templates([enrolled])) == pytest.approx(
        expected, abs=1e-5
    )


def test_the_gallery_finds_what_brute_force_finds_through_any_changes(rng):
    gallery, truth = Gallery(8, 32), {}
    for _ in range(400):
        name = str(rng.integers(80))
        if rng.random() < 0.3:
            gallery.remove(name)
            truth.pop(name, None)
        else:
            truth[name] = person(rng, rng.integers(1, 4))
            gallery.put([name], SCORER.templates([truth[name]]))
        if truth:
            probe = SCORER.probes(person(rng, 1))
            scores, found = (
                score_table(probe, SCORER.templates(list(truth.values())))[0],
                gallery.search(probe),
            )
            assert (len(gallery), found.people[0]) == (len(truth), list(truth)[scores.argmax()])
            assert lower_bound(found.scores)[0] == pytest.approx(scores.max(), abs=1e-5)


def test_the_gallery_finds_every_pair_of_lookalikes_and_no_other(rng):
    people = {str(number): person(rng, 2) for number in range(300)}
    people |= {"200": people["3"][::-1], "299": people["298"][:1]}
    gallery = Gallery(8, 32)
    gallery.put(list(people), SCORER.templates(list(people.values())))
    assert gallery.pairs_above(0.45) == [("3", "200"), ("298", "299")]


def test_a_template_updated_one_photo_at_a_time_equals_the_batch_in_any_order(rng):
    photos = person(rng, 4)
    for first, *rest in itertools.permutations(photos):
        posterior = TemplatePosterior.of(first[None])
        for one in rest:
            posterior = posterior.updated(one)
        np.testing.assert_allclose(posterior.mean, photos.mean(0), atol=1e-6)
        assert posterior_sd(posterior.photos) == 0.5


def test_learned_frames_cannot_pull_a_template_past_its_bound(rng):
    enrolled, intruder = person(rng, 1), person(rng, 50)
    moved = build_templates(SCORER, [Embeddings(enrolled, intruder)]).samples[0]
    assert 0.125 < np.linalg.norm(moved - enrolled[0], axis=1).max() < 0.25 * 1.05


def test_people_loaded_together_score_exactly_as_those_loaded_one_by_one(rng):
    people = {str(n): Embeddings(person(rng, 1 + n % 3), person(rng, n % 2)) for n in range(40)}
    layers = [rng.normal(0, 0.3, shape).astype(np.float32) for shape in ((33, 64), (65, 1))]
    scorer = replace(SCORER, density=LocalDensity(layers))
    together, singly = Gallery(8, 32), Gallery(8, 32)
    together.put(list(people), build_templates(scorer, people.values()))
    for name, own in reversed(people.items()):
        singly.put([name], build_templates(scorer, [own]))
    probe = SCORER.probes(person(rng, 1))
    for name in people:
        first, second = (gallery.compare(probe, name).scores for gallery in (together, singly))
        np.testing.assert_array_equal(first, second)


def test_copies_of_a_frame_count_once(rng):
    one, other = person(rng, 2)
    for repeated, plain in (([one] * 5, [one]), ([one, one, one, other], [one, other])):
        many, few = (fuse(np.stack(frames), SCORER) for frames in (repeated, plain))
        np.testing.assert_allclose(many.samples, few.samples, atol=1e-4)
        np.testing.assert_allclose(many.offset, few.offset, atol=1e-4)
    assert fuse(one[None], SCORER).offset == pytest.approx(0, abs=1e-6)
    assert fuse(np.stack([one, other]), SCORER).offset > 0.03


def test_a_doubtful_frame_weighs_less(rng):
    sure, doubtful = person(rng, 1)[0], person(rng, 1, doubt=0.04)[0]
    fused = fuse(np.stack([sure, doubtful]), SCORER).samples[0]
    assert np.linalg.norm(fused - sure) < 0.2 * np.linalg.norm(fused - doubtful)


def test_the_weakest_split_separates_two_people(rng):
    score, side = weakest_split(np.concatenate([person(rng, 6), person(rng, 4)]), SCORER)
    assert side.tolist() == [False] * 6 + [True] * 4
    assert score < weakest_split(person(rng, 10), SCORER)[0] - 0.2


def test_the_probability_is_bayes_rule_with_half_the_attempts_by_strangers():
    ratios, people = np.array([[900.0, 30, 2]]), 50
    expected = 0.5 / people * 900 / (0.5 + 0.5 / people * ratios.sum())
    assert expit(identification_log_odds(np.log(ratios), 0, people)) == pytest.approx(expected)


def test_uncertainty_splits_into_mutual_information_and_expected_entropy(rng):
    log_odds = rng.normal(1, 2, 8)
    found, each = belief(log_odds, 0), expit(log_odds)
    aleatoric = stats.entropy([each, 1 - each], base=2).mean()
    total = stats.entropy([each.mean(), 1 - each.mean()], base=2)
    assert (found.uncertainty.aleatoric, found.uncertainty.epistemic) == pytest.approx(
        (aleatoric, total - aleatoric)
    )
    interval = stats.t.interval(0.9, 7, log_odds.mean(), log_odds.std(ddof=1))
    assert logit(found.uncertainty.interval) == pytest.approx(interval)


def test_a_point_estimate_has_one_sample_and_no_epistemic_doubt():
    doubt = belief(np.zeros(1), 0).uncertainty
    assert (doubt.samples, doubt.epistemic, doubt.interval) == (1, 0, (0.5, 0.5))


def test_the_rate_per_comparison_adds_up_to_the_doors_rate():
    for people in (1, 180, 100_000):
        assert 1 - (1 - rate_per_comparison(1e-3, people)) ** people == pytest.approx(1e-3)


def test_the_distributions_are_scipys():
    rng, deviates = np.random.default_rng(0), np.linspace(-10, 3.3, 500)
    for count in (2, 3, 8, 64):
        samples = rng.normal(size=count)
        expected = samples.mean(), stats.t.ppf(0.95, count - 1) * samples.std(ddof=1)
        assert mean_and_half_width(samples) == pytest.approx(expected, rel=1e-5)
    assert share_above(deviates) == pytest.approx(stats.norm.sf(deviates), rel=1e-5)
    for rate in (0.9, 1e-2, 1e-4, 1e-9):
        assert share_above(np.array(deviate_at(rate))) == pytest.approx(rate, rel=1e-5)
