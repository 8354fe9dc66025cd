#!/usr/bin/env bash
# Generate data, train both stages of LG-CVS on it, and draw the predictions.
set -euo pipefail
out=${1:?usage: demo.sh OUT}

[ -d "$out/phantom" ] || surgsafe data phantom "$out/phantom" --videos 30 --seconds 150 --height 180
surgsafe data check "$out/phantom"

echo "Training on generated data: these scores say nothing about real surgery."
surgsafe train experiment=lg_cvs recipe=laptop "data.root='$out/phantom'" "runs='$out/runs'" \
    'data.size=[128,224]' stage1.epochs=18 stage2.epochs=3 | tee "$out/scores.txt"

run=$(tail -n 1 "$out/scores.txt")
surgsafe picture "$run" --data "$out/phantom" --out "$out/predictions.png"
