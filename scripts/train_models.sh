#!/usr/bin/env bash
# Train the two built-in SFace models into OUT: the second goes on from the first.
# Usage: scripts/train_models.sh LFW_FOLDER OUT, with the virtual environment active.
set -euo pipefail
lfw=$1 out=$2

train() {
    postern train "$lfw/images" --people "$lfw/peopleDevTrain.txt" --out "$out/$1.safetensors" \
        --method bbb --learn stem..block12 --sample head --distil 3 --blend 0.3 --damage 0.85 \
        --temperature 0.02 --rate 0.002 --batch 24 "${@:2}"
}

train sface --max-photos 20 --epochs 3
train draft --max-photos 3 --epochs 2 --prior "$out/sface.safetensors"
train sface2 --max-photos 20 --epochs 0 --prior "$out/draft.safetensors" # calibrates on more photos
