"""Third-party weights: from the model folder, else the cache, else their makers."""

import bz2
import hashlib
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from ml.types import ModelError


@dataclass(frozen=True)
class Download:
    name: str
    sha256: str
    url: str
    bz2_sha256: str | None = None  # set where the makers publish the file compressed
    mirror: str | None = None  # another of the makers' addresses

    @property
    def published(self) -> str:
        return f"{self.name}.bz2" if self.bz2_sha256 else self.name


RESNET29 = Download(
    name="dlib_face_recognition_resnet_model_v1.dat",
    sha256="55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
    url="https://github.com/davisking/dlib-models/raw/master/"
    "dlib_face_recognition_resnet_model_v1.dat.bz2",
    bz2_sha256="abb1f61041e434465855ce81c2bd546e830d28bcbed8d27ffbe5bb408b11553a",
)
SFACE = Download(
    name="face_recognition_sface_2021dec_int8bq.onnx",
    sha256="fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    url="https://huggingface.co/opencv/face_recognition_sface/resolve/main/"
    "face_recognition_sface_2021dec_int8bq.onnx",
    mirror="https://github.com/opencv/opencv_zoo/raw/1091fb94a6cb8c3647a23d5cf938abe25eb2dfeb/"
    "models/face_recognition_sface/face_recognition_sface_2021dec_int8bq.onnx",
)
BACKBONES = {"sface": SFACE, "resnet29": RESNET29}
YUNET = Download(
    name="face_detection_yunet_2023mar.onnx",
    sha256="8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    url="https://huggingface.co/opencv/face_detection_yunet/resolve/main/"
    "face_detection_yunet_2023mar.onnx",
)
FACE_MESH = Download(
    name="face_landmark.tflite",
    sha256="1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
    url="https://storage.googleapis.com/mediapipe-assets/"
    "face_landmark.tflite?generation=1676316347980492",
)
_MINIVISION = (
    "https://github.com/minivision-ai/Silent-Face-Anti-Spoofing/raw/"
    "b6d5f04ad78778917853b25c778acef6d5626d15/resources/anti_spoof_models/"
)
MINIFASNETS = tuple(
    Download(name, sha256, _MINIVISION + name)
    for name, sha256 in {
        "2.7_80x80_MiniFASNetV2.pth": (
            "a5eb02e1843f19b5386b953cc4c9f011c3f985d0ee2bb9819eea9a142099bec0"
        ),
        "4_0_0_80x80_MiniFASNetV1SE.pth": (
            "84ee1d37d96894d5e82de5a57df044ef80a58be2b218b5ed7cdfd875ec2f5990"
        ),
    }.items()
)


def cache_dir() -> Path:
    return user_cache_path("postern")


def find_weights(download: Download, model_dir: Path | None) -> Path | None:
    folders = [folder for folder in (model_dir, cache_dir()) if folder]
    paths = (folder / name for folder in folders for name in (download.name, download.published))
    return next((path for path in paths if path.is_file()), None)


def read_weights(download: Download, model_dir: Path | None) -> bytes:
    """Return the file's bytes, checked against its pinned SHA-256."""
    path = find_weights(download, model_dir) or _fetch(download)
    data, compressed = path.read_bytes(), path.suffix == ".bz2"
    if hashlib.sha256(data).hexdigest() != (download.bz2_sha256 if compressed else download.sha256):
        raise ModelError(
            f"{path} has the wrong SHA-256. Download it again from {download.url} "
            "into the folder that POSTERN_MODEL_DIR names."
        )
    return bz2.decompress(data) if compressed else data


def _fetch(download: Download) -> Path:
    import pooch  # slow to import, and most starts download nothing

    checksum, name, faults = download.bz2_sha256 or download.sha256, download.published, []
    for url in filter(None, (download.url, download.mirror)):
        try:
            return Path(pooch.retrieve(url, checksum, fname=name, path=cache_dir()))
        except (OSError, ValueError) as error:
            faults.append(f"{url} ({type(error).__name__})")
    raise ModelError(
        f"Cannot download {download.name} from {' or '.join(faults)}. "
        "Put the file in a folder, and name that folder in POSTERN_MODEL_DIR."
    )
