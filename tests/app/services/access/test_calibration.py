from statistics import NormalDist

import pytest

from tests.app.operator import outcome


def test_calibration_follows_people_as_they_enrol_and_leave(empty, orl):
    empty.add_door(mode="badge_and_face")
    before = empty.items("calibration")[0]
    enrolled = empty.enrol_all([sorted(folder.iterdir()) for folder in sorted(orl.glob("s*"))[:15]])
    after = empty.items("calibration")[0]

    def width(door):
        low, high = door["stranger_rate"]["interval"]
        return high / low

    assert after["comparisons"] > 400 and width(after) < width(before)
    for id, paths in list(enrolled.items())[:3]:
        assert outcome(empty.knock(paths[0].read_bytes(), badge=id))[0] == "grant"
    assert empty.items("calibration")[0]["confirmed_frames"] == 3
    assert empty.items("calibration")[0]["threshold"] >= after["threshold"]
    for id in enrolled:
        empty.http.delete(f"/v1/employees/{id}")
    assert empty.items("calibration")[0] == before


def test_the_estimated_stranger_rate_is_near_the_share_of_strangers_admitted(empty, lfw):
    """The estimate inverts the threshold, so only real strangers can show that it is wrong."""
    empty.enrol_all(lfw[:40])
    empty.add_door(false_accept_rate=0.1, lockout=False)
    estimate = empty.items("calibration")[0]["stranger_rate"]["estimate"]
    decisions = [outcome(empty.knock(paths[0].read_bytes()))[0] for paths in lfw[40:200]]
    assert estimate / 4 < decisions.count("grant") / len(decisions) < estimate * 1.5


def test_with_nobody_enrolled_the_refusal_rate_is_the_models_own(empty, model):
    empty.add_door(false_accept_rate=1e-6)
    door = empty.items("calibration")[0]
    staff = NormalDist(model.calibration.staff_mean, model.calibration.staff_sd)
    expected = max(staff.cdf(door["threshold"]), 1e-3)
    assert door["refusal_rate"]["estimate"] == pytest.approx(expected)
