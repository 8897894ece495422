"""Options and checks that several commands share."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from ml.types import InputError

MODEL_HELP = "A model file, or a built-in one: sface2, sface, resnet29, or shipped for the newest."
PeopleFile = Annotated[
    Path | None, Option("--people", help="Use only the people in this file, one a line.")
]
MaxPhotos = Annotated[
    int | None, Option("--max-photos", min=1, help="Use each person's first photos only.")
]
ModelName = Annotated[
    str | None,
    Option("--model", help=f"{MODEL_HELP} By default POSTERN_MODEL."),
]


def printable(text: str) -> str:
    """Escape control characters in untrusted text, which a terminal would act on."""
    return "".join(one if one.isprintable() else repr(one)[1:-1] for one in text)


def check_writable(path: Path) -> None:
    """Check an output path early, so that a long job does not fail at its end."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write a file at {path}.")
