from pathlib import Path

import numpy as np
import pytest

from ml.evaluation import metrics
from ml.evaluation.lists import read_groups, read_pairs
from ml.evaluation.pairs import fold_accuracies
from ml.evaluation.protocol import Protocol, Trials
from ml.evaluation.report import counted
from ml.folders import list_people
from ml.types import InputError

PEOPLE = {name: [Path(f"{name}_{n:04}.jpg") for n in range(1, 13)] for name in ("Ann_Lee", "Bo")}


def _trials(scores, owners):
    owners = np.array(owners)
    blank = np.zeros(len(owners))
    genuine = owners[:, None] == np.arange(len(scores[0]))
    return Trials(np.array(scores), genuine, owners, blank, np.zeros(len(scores[0])))


def test_the_protocol_enrols_the_first_photos_of_people_who_have_more():
    protocol = Protocol({"a": [1, 2], "b": [3, 4, 5, 6], "c": [7]}, enrol=2)
    assert protocol.enrolment_rows.tolist() == [[2, 3]]
    assert protocol.probe_rows.tolist() == [0, 1, 4, 5, 6]


def test_error_rates_on_a_table_small_enough_to_count():
    scores = [[0.9, 0.1], [0.45, 0.2], [0.8, 0.7], [-np.inf, -np.inf], [0.5, 0.3], [0.4, 0.0]]
    trials = _trials(scores, [0, 0, 1, 1, 2, 3])
    assert metrics.fnmr(trials, 0.01).value == 3 / 4  # above 0.8
    assert metrics.fnmr(trials, 1 / 8).value == 2 / 4  # above 0.5
    assert metrics.equal_error_rate(trials) == pytest.approx(1 / 4)
    assert metrics.fnir(trials, 0.5).value == 2 / 4  # above 0.4, and ranked first


def test_an_interval_resamples_people_not_trials():
    flags = np.repeat(np.arange(10) < 3, 100)
    by_person, by_trial = (metrics.share(flags, np.arange(1000) // size) for size in (100, 1))
    assert by_person.value == by_trial.value == 0.3
    assert by_person.high - by_person.low > 5 * (by_trial.high - by_trial.low)


def test_calibration_error_and_log_loss():
    attempts = np.array([0.8, 0.8, 0.1, 0.1]), np.array([True, False, False, False]), np.ones(4)
    assert metrics.calibration_error(*attempts) == pytest.approx((0.3 + 0.1) / 2)
    assert metrics.log_loss(*attempts) == pytest.approx(-np.log([0.8, 0.2, 0.9, 0.9]).mean())


def test_a_fold_is_judged_at_the_threshold_of_the_others():
    same = np.tile([True, False], 10)
    scores = np.where(same, 1.0, 0.0)
    scores[:2] += 5
    assert fold_accuracies(scores, same).tolist() == [0.5] + [1] * 9


@pytest.mark.parametrize("gap", ["\t", ",", ";", " "])
def test_pairs_are_read_whatever_their_separator(tmp_path, gap):
    text = "\ufeff10 300\r\n\r\nAnn_Lee 1 11\r\nAnn_Lee 2 Bo 12\r\n".replace(" ", gap)
    (tmp_path / "pairs.txt").write_text(text)
    pairs = read_pairs(tmp_path / "pairs.txt", PEOPLE)
    assert [(p.first.stem[-2:], p.second.stem[-2:], p.same) for p in pairs] == [
        ("01", "11", True),
        ("02", "12", False),
    ]


def test_a_pair_that_names_no_photo_is_refused_by_its_line(tmp_path):
    (tmp_path / "pairs.txt").write_text("Bo 1 2\nBo 1 Cy 2\n")
    with pytest.raises(InputError, match="line 2: 'Cy'"):
        read_pairs(tmp_path / "pairs.txt", PEOPLE)


@pytest.mark.parametrize("gap", [",", ";", "\t"])
def test_groups_are_read_as_people_save_them(tmp_path, gap):
    text = '\ufeffOur staff\n\nName,Group\n ann_lee ,Day\n,\n"Bo",DAY\n'.replace(",", gap)
    (tmp_path / "groups.csv").write_text(text)
    assert read_groups(tmp_path / "groups.csv", list(PEOPLE)) == {"Ann_Lee": "Day", "Bo": "Day"}


@pytest.mark.parametrize(
    ("text", "cause"), [("Bo,a\nBo,b", "two groups"), ("Cy,a", "names nobody")]
)
def test_ambiguous_groups_are_refused(tmp_path, text, cause):
    (tmp_path / "groups.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_groups(tmp_path / "groups.csv", list(PEOPLE))


def test_a_folder_is_listed_in_name_order_without_its_clutter(tmp_path):
    for name in (
        "b/2.jpg",
        "b/1.JPG",
        "b/3.jpg",
        "b/.DS_Store",
        "b/Thumbs.db",
        "a/1.png",
        "c/1.png",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "people.txt").write_text("2\nb\t3\n\na\t1\n")
    people = list_people(tmp_path, tmp_path / "people.txt", max_photos=2)
    assert [(name, [p.name for p in paths]) for name, paths in people.items()] == [
        ("a", ["1.png"]),
        ("b", ["1.JPG", "2.jpg"]),
    ]


def test_no_error_in_some_trials_is_not_shown_as_a_certain_zero():
    found = metrics.share(np.zeros(100, bool), np.arange(100))
    assert counted(found) == "0 of 100, 0% (0 to 3.62)"  # Clopper and Pearson's bound
