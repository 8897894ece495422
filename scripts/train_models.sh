#!/usr/bin/env bash
# Train the shipped model.
# Usage: scripts/train_models.sh LFW_FOLDER OUT_FILE, with the virtual environment active.
set -euo pipefail

postern train "$1/images" --people "$1/peopleDevTrain.txt" --max-photos 20 --out "$2" \
    --method bbb --learn stem..block12 --sample head --epochs 3 \
    --distil 3 --blend 0.3 --damage 0.85 --temperature 0.02 --rate 0.002 --batch 24
