#!/usr/bin/env bash
# Train the shipped model (OUT/bbb.safetensors) and the models that it is compared with.
# Usage: scripts/train_models.sh LFW_FOLDER OUT [--bfloat16], with the virtual environment active.
# A model that OUT already holds is kept. The shipped one had --bfloat16, which only some CPUs
# run quickly.
set -euo pipefail
lfw=$1 out=$2 precision=("${@:3}")
export POSTERN_THREADS=1
launcher=(postern)

train() {
    local model=$out/$1.safetensors
    [[ -f $model ]] || "${launcher[@]}" train "$lfw/images" --people "$lfw/peopleDevTrain.txt" \
        --max-photos 20 "${precision[@]}" --out "$model" "${@:2}"
}

train untouched --method map --epochs 0

# First the early stages learn to see through damage. Every method starts from that.
launcher=(torchrun --nproc-per-node 2 -m app.cli)
train robust --method map --learn stem..block10 --distil 3 --blend 0.5 --damage 0.8 \
    --rate 0.005 --batch 32 --epochs 60 --patience 60
launcher=(postern)

start=(--prior "$out/robust.safetensors" --distil 3 --blend 0.5 --damage 0.7)
start+=(--temperature 0.003 --rehearse 0.35)
random=(--learn none --sample block10..head --doubt 10 --rate 0.002)
points=(--learn block14..head --rate 0.001 --epochs 1)
train bbb "${start[@]}" "${random[@]}" --method bbb --rho-rate 0.1 --epochs 3
train ivon "${start[@]}" "${random[@]}" --method ivon --epochs 2
for method in mle map ensemble; do
    train $method "${start[@]}" "${points[@]}" --method $method
done
