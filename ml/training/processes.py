"""Data-parallel training under `torchrun`. Alone, every function here is a no-op."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, distributed

T = TypeVar("T")


@contextmanager
def joined(device_type: str) -> Iterator[torch.device]:
    """Join torchrun's other processes, if there are any, and yield this one's device."""
    device = torch.device("cpu")
    if device_type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
    if "WORLD_SIZE" not in os.environ:
        yield device
        return
    distributed.init_process_group("nccl" if device_type == "cuda" else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def process_count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def average_across_processes(tensors: list[Tensor]) -> None:
    if process_count() == 1:
        return
    flat = torch.cat([tensor.reshape(-1) for tensor in tensors]) / process_count()
    distributed.all_reduce(flat)
    for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
        tensor.copy_(part.view(tensor.shape))


def from_first_process(value: T) -> T:
    """The first process's value: other machines may not see its files."""
    box = [value]
    if process_count() > 1:
        distributed.broadcast_object_list(box)
    return box[0]
