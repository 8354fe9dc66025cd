#!/usr/bin/env bash
# Generate data, train a CVS and an RSD model on it, and report on a surgery that neither has seen.
set -euo pipefail
out=${1:?usage: demo.sh OUT}

generate() { [ -d "$out/$1" ] || surgsafe data phantom "$out/$1" --like "$@"; }
train() { surgsafe train recipe=laptop "runs='$out/runs'" "data.root='$out/$1'" "${@:2}" | tee "$out/$1.txt"; }

echo "Training on generated data: these scores say nothing about real surgery."
generate endoscapes --videos 30 --seconds 150 --height 180
generate cholec80 --videos 16 --height 180
train endoscapes experiment=lg_cvs 'data.size=[128,224]' stage1.epochs=18 stage2.epochs=3
train cholec80 experiment=rsd auxiliary=none sampling.stride=4 rsd_training.epochs=24

cvs=$(tail -n 1 "$out/endoscapes.txt")
rsd=$(tail -n 1 "$out/cholec80.txt")
surgsafe picture "$cvs" --data "$out/endoscapes" --out "$out/predictions.png"
surgsafe predict "$out/cholec80/videos/video16.mp4" --model "$cvs" --model "$rsd" --out "$out/case"
