"""The untouched ResNet-29 on LFW's 6,000 pairs, by the cosine of mirror-averaged embeddings."""

import numpy as np

from benchmarks.faces import DATA, MODEL_DIR, SETTINGS, recogniser
from ml.evaluation.embedded import embed_photos
from ml.evaluation.lists import read_pairs
from ml.evaluation.pairs import pair_findings
from ml.evaluation.report import summary
from ml.folders import list_people
from ml.models.backbones import untouched_resnet29
from ml.models.embedder import load_embedder


def main() -> None:
    pairs = read_pairs(DATA / "lfw" / "pairs.txt", list_people(DATA / "lfw" / "images"))
    paths = sorted({path for pair in pairs for path in (pair.first, pair.second)})
    plain = recogniser()
    plain.embed = load_embedder(untouched_resnet29(), MODEL_DIR, SETTINGS.device)
    vectors = dict(
        zip(paths, embed_photos(plain, paths, SETTINGS.threads).embeddings[:, 0], strict=True)
    )
    scores = np.array([vectors[pair.first] @ vectors[pair.second] for pair in pairs])
    print(summary(pair_findings(scores, np.array([pair.same for pair in pairs]))))


if __name__ == "__main__":
    main()
