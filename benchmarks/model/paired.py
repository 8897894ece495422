"""Networks on the same photos, so that their differences have tight intervals."""

from benchmarks import faces
from ml.models.weights import Weights
from ml.recognition.embedder import load_embedder
from ml.runtime.downloads import YUNET, read_weights
from ml.training.data.batches import Person
from ml.training.data.people import load_people
from ml.training.fitting.held_out import HeldOut, Views, embed_people, with_damage
from ml.training.fitting.model import with_ranges
from ml.training.verdict import Change
from ml.vision.detect import Detector


def crops_of(people: faces.People, most: int) -> dict[str, Person]:
    """The first photos of those who have two or more."""
    chosen = {name: own[:most] for name, own in people.items() if len(own) > 1}
    return load_people(chosen, _detector(), faces.SETTINGS.threads)


def views_of(people: faces.People, most: int) -> list[Views]:
    return with_damage(list(crops_of(people, most).values()), _detector())


def embedded(weights: Weights, people: list[Views]) -> list[HeldOut]:
    return embed_people(load_embedder(weights, faces.MODEL_DIR, "auto"), people, "Embedding")


def in_8_bits(weights: Weights, training: list[Person]) -> Weights:
    """As `postern train` would leave it."""
    return with_ranges(weights, with_damage(training[:32], _detector()), faces.MODEL_DIR)


def points(change: Change) -> str:
    difference, low, high = (
        100 * x for x in (change.after - change.before, change.low, change.high)
    )
    return f"{difference:+.1f} ({low:+.1f} to {high:+.1f})"


def _detector() -> Detector:
    return Detector(read_weights(YUNET, faces.MODEL_DIR))
