"""An installer's live view of a door's camera. Nobody is matched, and only measures are kept."""

from dataclasses import asdict
from datetime import datetime, timedelta

from pydantic import BaseModel, Field

from app.policy.camera_check import ADVICE, LEAST_BRIGHTNESS, LEAST_FRAME_RATE, problems_of
from app.policy.clock import is_running
from app.services.core.uploads import Upload
from app.services.doors.doors import find_door
from app.services.doors.heartbeats import CAMERA_CHECK_LASTS
from app.services.recognition.engine import Engine
from app.services.storage.store import Store
from ml.types import PhotoError
from ml.vision.fingerprint import fingerprint, mean_level
from ml.vision.pyramid import Pyramid

_SAMPLE_LASTS = timedelta(seconds=5)


class CameraSample(BaseModel):
    time: datetime
    quality: dict[str, float] | None = Field(description="Null if no face was found.")
    face_share: float | None = Field(description="Of the frame's shorter side, as `near` is.")
    frame_rate: float | None
    problems: dict[str, str] = Field(description="Advice, by each problem's code.")


def judge_frame(engine: Engine, frame: Upload, frame_rate: float | None = None) -> CameraSample:
    recogniser = engine.loaded.recogniser

    def measure() -> tuple[dict[str, float] | None, float | None, list[str]]:
        image = Pyramid(frame.decode())
        background = mean_level(fingerprint(image))
        try:
            found = recogniser.read(image).quality
        except PhotoError:
            return None, None, ["too_dark"] * (background < LEAST_BRIGHTNESS)
        measures = asdict(found) | {"background": background}
        quality = {name: round(float(value), 2) for name, value in measures.items()}
        return quality, found.size / min(image.size), problems_of(quality)

    quality, share, problems = engine.workers.run(measure)
    if frame_rate is not None and frame_rate < LEAST_FRAME_RATE:
        problems.append("few_frames")
    return CameraSample(
        time=engine.store.now(),
        quality=quality,
        face_share=share,
        frame_rate=frame_rate,
        problems={problem: ADVICE[problem] for problem in problems},
    )


def take_sample(
    engine: Engine, door_id: str, frame: Upload, frame_rate: float | None
) -> CameraSample:
    """Judge a frame from the door's own camera, and keep the verdict for `watch`."""
    sample = judge_frame(engine, frame, frame_rate)
    with engine.store.writing() as write:
        find_door(write.db, door_id).camera_sample = sample.model_dump(mode="json")
    return sample


def watch(store: Store, door_id: str) -> CameraSample | None:
    """Ask the controller to keep sending frames, and return the latest verdict if it is fresh."""
    with store.database.reading() as db:
        door, now = find_door(db, door_id), store.now()
    if not (door.camera_check_at and is_running(door.camera_check_at, CAMERA_CHECK_LASTS / 2, now)):
        with store.writing() as write:
            find_door(write.db, door_id).camera_check_at = now
    sample = CameraSample.model_validate(door.camera_sample) if door.camera_sample else None
    return sample if sample and is_running(sample.time, _SAMPLE_LASTS, now) else None
