"""The four decisions, and every reason for one. docs/api.md lists them for controllers."""

from enum import StrEnum
from typing import NamedTuple


class Decision(StrEnum):
    GRANT = "grant"
    CHALLENGE = "challenge"
    RETRY = "retry"
    DENY = "deny"


class Outcome(NamedTuple):
    decision: Decision
    reason: str


MATCHED = Outcome(Decision.GRANT, "matched")
BADGE_AND_PIN = Outcome(Decision.GRANT, "badge_and_pin")
REMOTE_UNLOCK = Outcome(Decision.GRANT, "remote_unlock")

UNCERTAIN = Outcome(Decision.CHALLENGE, "uncertain")
LOOKALIKE = Outcome(Decision.CHALLENGE, "lookalike")
BADGE_REQUIRED = Outcome(Decision.CHALLENGE, "badge_required")
PIN_REQUIRED = Outcome(Decision.CHALLENGE, "pin_required")
LIVENESS_LOW = Outcome(Decision.CHALLENGE, "liveness_low")
NO_PROOF_OF_LIFE = Outcome(Decision.CHALLENGE, "no_proof_of_life")
NEEDS_MORE_FRAMES = Outcome(Decision.CHALLENGE, "needs_more_frames")

# A frame of poor quality is a retry too, with a reason from ml.recognition.recogniser.
INCONCLUSIVE = Outcome(Decision.RETRY, "inconclusive")
MIXED_FRAMES = Outcome(Decision.RETRY, "mixed_frames")
REPEATED_FRAME = Outcome(Decision.RETRY, "repeated_frame")
STALE_FRAME = Outcome(Decision.RETRY, "stale_frame")
LIVENESS_DOUBTFUL = Outcome(Decision.RETRY, "liveness_doubtful")
NO_FACE = Outcome(Decision.RETRY, "no_face")
FLAT_MOTION = Outcome(Decision.RETRY, "flat_motion")
HELD_OPEN = Outcome(Decision.RETRY, "held_open")
# Only in a visit with an id.
TOO_FAR = Outcome(Decision.RETRY, "too_far")
NOT_FACING = Outcome(Decision.RETRY, "not_facing")
BLINK_REQUIRED = Outcome(Decision.RETRY, "blink_required")
VISIT_DECIDED = Outcome(Decision.RETRY, "visit_decided")
VISIT_ENDED = Outcome(Decision.RETRY, "visit_ended")

NO_MATCH = Outcome(Decision.DENY, "no_match")
UNKNOWN_BADGE = Outcome(Decision.DENY, "unknown_badge")
BADGE_MISMATCH = Outcome(Decision.DENY, "badge_mismatch")
NOT_CONFIRMED = Outcome(Decision.DENY, "not_confirmed")
FACE_REQUIRED = Outcome(Decision.DENY, "face_required")
CHALLENGE_CLOSED = Outcome(Decision.DENY, "challenge_closed")
SPOOF = Outcome(Decision.DENY, "spoof")
LIVENESS_UNAVAILABLE = Outcome(Decision.DENY, "liveness_unavailable")

TEMPLATE_DAMAGED = Outcome(Decision.DENY, "template_damaged")
BADGE_LOST = Outcome(Decision.DENY, "badge_lost")
WRONG_PIN = Outcome(Decision.DENY, "wrong_pin")
PIN_NOT_SET = Outcome(Decision.DENY, "pin_not_set")
BADGE_DELAYED = Outcome(Decision.DENY, "badge_delayed")
FACE_LOCKED = Outcome(Decision.DENY, "face_locked")
LOCKED_OUT = Outcome(Decision.DENY, "locked_out")

LOCKDOWN = Outcome(Decision.DENY, "lockdown")
SUSPENDED = Outcome(Decision.DENY, "suspended")
NOT_YET_VALID = Outcome(Decision.DENY, "not_yet_valid")
EXPIRED = Outcome(Decision.DENY, "expired")
NOT_ALLOWED = Outcome(Decision.DENY, "not_allowed")
OUTSIDE_SCHEDULE = Outcome(Decision.DENY, "outside_schedule")
