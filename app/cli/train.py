"""`postern train`. Torch is imported only once it runs, so that other commands start quickly."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError
from typer import Argument, Option

from app.cli.common import MaxPhotos, PeopleFile, check_writable
from app.settings import read_settings
from ml.models.shipped import model_path
from ml.training.options import Form, Method, Mining, Options
from ml.types import InputError

if TYPE_CHECKING:
    from ml.models.weights import Weights

_DEFAULT = Options()


class Pixels(StrEnum):
    SCALED = "scaled"
    RAW = "raw"


def _option(panel: str, text: str) -> object:
    return Option(help=text, rich_help_panel=panel)


def train(
    context: typer.Context,
    folder: Annotated[Path, Argument(help="A folder of photos per person.")],
    out: Annotated[Path, Option(help="The model file to write.")] = Path("model.safetensors"),
    people: PeopleFile = None,
    max_photos: MaxPhotos = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the last checkpoint.")] = False,
    prior: Annotated[
        str | None, _option("Start", "A model's file or name: the start and the prior.")
    ] = None,
    backbone: Annotated[
        str | None,
        _option("Start", "sface (the default), resnet18, resnet34, resnet50 or an .onnx file."),
    ] = None,
    scratch: Annotated[
        bool, _option("Start", "Start a torchvision ResNet at random, not from ImageNet.")
    ] = False,
    onnx_pixels: Annotated[
        Pixels | None,
        _option("Start", "What an ONNX network takes: scaled (-1 to 1, the default) or raw."),
    ] = None,
    method: Annotated[Method, _option("Method", "How the weights learn.")] = _DEFAULT.method,
    learn: Annotated[
        str | None,
        _option(
            "Method",
            "Stages that learn: all, none, deep, one, or FIRST..LAST. "
            "By default deep, or all for a torchvision ResNet.",
        ),
    ] = None,
    sample: Annotated[
        str | None,
        _option(
            "Method",
            "Stages that are random. By default the prior's, else head for sface, else deep.",
        ),
    ] = None,
    posterior: Annotated[Form, _option("Method", "What is random in them.")] = _DEFAULT.posterior,
    samples: Annotated[int, _option("Method", "Weight draws to store.")] = _DEFAULT.samples,
    members: Annotated[int, _option("Method", "Networks in an ensemble.")] = _DEFAULT.members,
    temperature: Annotated[
        float, _option("Method", "Higher values trust the prior more.")
    ] = _DEFAULT.temperature,
    mining: Annotated[Mining, _option("Loss", "How negatives are chosen.")] = _DEFAULT.mining,
    margin: Annotated[float, _option("Loss", "The triplet margin.")] = _DEFAULT.margin,
    distil: Annotated[
        float | None,
        _option(
            "Loss",
            "Weight of the pull toward the starting network's view of the clean photo. "
            f"By default {_DEFAULT.distil}, or 0 for a new torchvision ResNet.",
        ),
    ] = None,
    doubt: Annotated[
        float, _option("Loss", "Weight of making the spread follow the error.")
    ] = _DEFAULT.doubt,
    damage: Annotated[float, _option("Loss", "Share of photos to damage.")] = _DEFAULT.damage,
    blend: Annotated[float, _option("Loss", "Share of people to blend.")] = _DEFAULT.blend,
    epochs: Annotated[int, _option("Run", "The most passes over the photos.")] = _DEFAULT.epochs,
    patience: Annotated[int, _option("Run", "Epochs to wait for a gain.")] = _DEFAULT.patience,
    batch: Annotated[int, _option("Run", "Photos a step, in each process.")] = _DEFAULT.batch,
    rate: Annotated[float, _option("Run", "The peak learning rate.")] = _DEFAULT.rate,
    rho_rate: Annotated[
        float, _option("Run", "The peak learning rate of bbb's spreads.")
    ] = _DEFAULT.rho_rate,
    validation: Annotated[
        float, _option("Run", "Share of people held out to stop and calibrate on.")
    ] = _DEFAULT.validation,
    bfloat16: Annotated[
        bool, _option("Run", "Mixed precision on a CPU too: faster where it has bfloat16.")
    ] = _DEFAULT.bfloat16,
    seed: Annotated[int, _option("Run", "Seeds the order, damage and draws.")] = _DEFAULT.seed,
) -> None:
    """Train and calibrate a model on a folder of photos per person."""
    import torch

    from ml.folders import list_people
    from ml.models.model_file import Model, load_model, save_model
    from ml.recognition.embedder import resolve_device
    from ml.runtime.downloads import YUNET, read_weights
    from ml.training import run
    from ml.training.data.people import load_people, split_people
    from ml.training.methods.stages import check_stages
    from ml.training.processes import joined
    from ml.vision.detect import Detector

    settings = read_settings()
    if prior and (backbone or scratch or onnx_pixels):
        raise InputError("--prior brings its own backbone: drop the other start options.")
    check_writable(out)
    photos = list_people(folder, people, max_photos)
    start = (
        load_model(model_path(prior)) if prior else _untouched(backbone, scratch, onnx_pixels, seed)
    )
    weights = start.weights if isinstance(start, Model) else start
    if weights.backbone.architecture == "resnet29":
        raise InputError("A ResNet-29 still runs, but cannot be trained. Use --prior shipped.")
    # A network that has never seen a face has nothing to distil, and every stage must learn.
    is_new = not prior and weights.backbone.architecture not in ("sface", "onnx")
    chosen = {
        k: v for k, v in context.params.items() if k in Options.model_fields and v is not None
    }
    defaults: dict[str, object] = {"learn": "all", "distil": 0} if is_new else {}
    if weights.backbone.architecture == "sface":
        defaults["sample"] = "head"
    if isinstance(start, Model) and weights.rho:
        defaults["sample"] = start.training.options["sample"]
    try:
        options = Options(**defaults | chosen)
    except ValidationError as error:
        faults = (f"--{one['loc'][0]}: {one['msg']}" for one in error.errors())
        raise InputError("; ".join(faults)) from None
    check_stages(weights, settings.model_dir, options)

    torch.set_num_threads(settings.threads)
    with joined(resolve_device(settings.device)) as device:
        detector = Detector(read_weights(YUNET, settings.model_dir))
        split = split_people(load_people(photos, detector, settings.threads), options.validation)
        data = "/".join(folder.resolve().parts[-2:]) + (f", {people.name}" if people else "")
        work = out.with_suffix(".run")
        trained = run.train(
            run.Run(start, options, data, work, settings.model_dir, device, resume), split
        )
    if trained:
        model, verdict = trained
        save_model(model, out)
        typer.echo(f"Wrote {out} (model {model.id}). Curves and checkpoints are in {work}.")
        typer.echo(str(verdict))


def _untouched(backbone: str | None, scratch: bool, pixels: Pixels | None, seed: int) -> "Weights":
    from ml.networks import backbones

    backbone = backbone or "sface"
    is_torchvision = backbone in ("resnet18", "resnet34", "resnet50")
    is_onnx = backbone.lower().endswith(".onnx")
    if (scratch and not is_torchvision) or (pixels and not is_onnx):
        raise InputError("--scratch is for a torchvision ResNet, and --onnx-pixels for ONNX.")
    if is_torchvision:
        return backbones.untouched_resnet(backbone, imagenet=not scratch, seed=seed)
    if is_onnx:
        return backbones.untouched_onnx(Path(backbone), raw_pixels=pixels is Pixels.RAW)
    if backbone == "sface":
        return backbones.untouched_sface()
    raise InputError("--backbone is sface, resnet18, resnet34, resnet50 or an .onnx file.")
