"""Choosing triplets, and scoring them (Schroff et al. 2015)."""

from typing import NamedTuple

import torch
from torch import Tensor

from ml.training.options import Mining


class Triplets(NamedTuple):
    anchors: Tensor
    positives: Tensor
    negatives: Tensor


@torch.no_grad()
def mine(
    embeddings: Tensor, people: Tensor, mining: Mining, margin: float, generator: torch.Generator
) -> Triplets:
    """One triplet for each photo that has another of its person and one of someone else."""
    distances = torch.cdist(embeddings, embeddings).cpu()
    different = people[:, None] != people
    same = ~different & ~torch.eye(len(people), dtype=torch.bool)
    anchors = torch.nonzero(same.any(1) & different.any(1))[:, 0]
    distances, same, different = distances[anchors], same[anchors], different[anchors]

    def any_of(allowed: Tensor) -> Tensor:
        return torch.rand(allowed.shape, generator=generator).where(allowed, -1).argmax(1)

    positives = any_of(same)
    if mining is Mining.RANDOM:
        negatives = any_of(different)
    elif mining is Mining.HARD:
        negatives = distances.where(different, torch.inf).argmin(1)
    else:
        gap = distances - distances.gather(1, positives[:, None])
        band = different & (gap > 0) & (gap < margin)
        # The nearest inside the margin; with none there, whichever lies closest to the positive.
        cost = torch.where(band, gap - margin, gap.abs())
        negatives = cost.where(different, torch.inf).argmin(1)
    return Triplets(anchors, positives, negatives)


def triplet_loss(embeddings: Tensor, triplets: Triplets, margin: float) -> Tensor:
    """The mean of max(d(a, p) - d(a, n) + margin, 0); zero for a batch with no triplet."""
    anchors, positives, negatives = (embeddings[chosen] for chosen in triplets)
    gaps = (anchors - positives).norm(dim=1) - (anchors - negatives).norm(dim=1)
    return (gaps + margin).relu().sum() / max(len(gaps), 1)
