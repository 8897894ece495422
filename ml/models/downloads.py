"""Third-party weights: from the model folder, else the cache, else their makers."""

import bz2
import hashlib
from dataclasses import dataclass
from pathlib import Path

import pooch

from ml.types import ModelError


@dataclass(frozen=True)
class Download:
    name: str
    sha256: str
    url: str
    bz2_sha256: str | None = None  # set where the makers publish the file compressed


RESNET29 = Download(
    name="dlib_face_recognition_resnet_model_v1.dat",
    sha256="55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
    url="https://github.com/davisking/dlib-models/raw/master/"
    "dlib_face_recognition_resnet_model_v1.dat.bz2",
    bz2_sha256="abb1f61041e434465855ce81c2bd546e830d28bcbed8d27ffbe5bb408b11553a",
)
YUNET = Download(
    name="face_detection_yunet_2023mar.onnx",
    sha256="8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    url="https://huggingface.co/opencv/face_detection_yunet/resolve/main/"
    "face_detection_yunet_2023mar.onnx",
)


def cache_dir() -> Path:
    return Path(pooch.os_cache("postern"))


def read_weights(download: Download, model_dir: Path | None) -> bytes:
    """Return the file's bytes, checked against its pinned SHA-256."""
    names = [download.name, *([f"{download.name}.bz2"] if download.bz2_sha256 else [])]
    folders = [folder for folder in (model_dir, cache_dir()) if folder]
    present = (folder / name for folder in folders for name in names if (folder / name).is_file())
    path = next(present, None) or _fetch(download, names[-1])
    data, compressed = path.read_bytes(), path.suffix == ".bz2"
    if hashlib.sha256(data).hexdigest() != (download.bz2_sha256 if compressed else download.sha256):
        raise ModelError(
            f"{path} has the wrong SHA-256. Download it again from {download.url} "
            "into the folder that POSTERN_MODEL_DIR names."
        )
    return bz2.decompress(data) if compressed else data


def _fetch(download: Download, name: str) -> Path:
    try:
        checksum = download.bz2_sha256 or download.sha256
        return Path(pooch.retrieve(download.url, checksum, fname=name, path=cache_dir()))
    except (OSError, ValueError) as error:
        raise ModelError(
            f"Cannot download {download.name} from {download.url} ({type(error).__name__}). "
            "Put the file in a folder, and name that folder in POSTERN_MODEL_DIR."
        ) from error
