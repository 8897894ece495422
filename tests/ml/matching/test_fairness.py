"""Scores normalised by how crowded a site is, on made-up groups whose geometry is known."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ml.matching.population import Population
from ml.matching.scores import lower_bound, score_table, unit
from ml.matching.tail import deviate_at, share_above
from ml.matching.templates import Embeddings


def faces(rng, count, packed):
    """Strangers in the packed group have a cosine of about 0.12, and the others of 0."""
    centres = unit(rng.normal(size=(count, 1, 1, 128))) + 0.37 * packed * np.eye(128)[0]
    return unit(centres + rng.normal(0, 0.001, (count, 1, 8, 128))).astype(np.float32)


def site(model, photos):
    people = {str(n): Embeddings(own, np.empty(0)) for n, own in enumerate(photos)}
    population = Population(model.scorer, model.calibration, (8, 128))
    population.update([], list(people), list(people), lambda ids: {n: people[n] for n in ids})
    return population


def best_scores(model, population, strangers):
    found = (population.gallery.search(model.scorer.probes(one)) for one in strangers)
    return np.array([lower_bound(one.scores)[0] for one in found])


def test_a_group_that_the_network_packs_closer_gets_in_about_as_often_as_the_rest(model):
    rng = np.random.default_rng(0)
    mixed = site(model, np.concatenate([faces(rng, 200, False), faces(rng, 100, True)]))
    strangers = [faces(rng, 600, packed) for packed in (False, True)]

    def disparity():
        others, packed = (best_scores(model, mixed, group) for group in strangers)
        return (packed > np.quantile(others, 0.9)).mean() / 0.1

    assert 0.4 < disparity() < 1.6
    mixed.gallery.crowding = None
    assert disparity() > 4


def test_a_small_site_never_raises_a_score(model):
    rng = np.random.default_rng(0)
    small, strangers = site(model, staff := faces(rng, 10, True)), faces(rng, 100, False)
    raw = score_table(model.scorer.probes(strangers[:, 0]), model.scorer.templates(list(staff)))
    assert (best_scores(model, small, strangers) <= raw.max(axis=1) + 1e-6).all()


def test_a_search_sees_whole_rows_while_another_thread_changes_the_gallery(model):
    gallery = site(model, staff := faces(np.random.default_rng(0), 40, False)).gallery

    def churn():
        for number in list(range(40)) * 20:
            gallery.remove(str(number))
            gallery.put([str(number)], model.scorer.probes(staff[number]))

    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(churn)
        for number in list(range(40)) * 10:
            found = gallery.search(model.scorer.probes(staff[number]))
            assert (found.people[0] == str(number)) == (found.scores[0, 0] > 0.8)
        changing.result()


def test_the_tail_is_normal_near_the_middle_and_heavier_far_out():
    assert share_above(np.array(1.959964)) == pytest.approx(0.025)
    assert 10 < share_above(np.array(5.612)) / 1e-8 < 20  # the normal tail's 1e-8
    for rate in (0.3, 1e-3, 1e-4, 1e-9):
        assert share_above(np.array(deviate_at(rate))) == pytest.approx(rate)
