#!/usr/bin/env bash
# Build the wheel, and sweep and predict with it, away from the checkout.
# Its environment borrows PYTHON's libraries, but not its surgsafe, to save gigabytes.
set -euo pipefail
python=$(cd "$(dirname "${1:?usage: check_wheel.sh PYTHON}")" && pwd)/$(basename "$1")
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
export SURGSAFE_CACHE=$work/cache

libraries() { "$1" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }
"$python" -m pip wheel --quiet --no-deps "$checkout"
"$python" -m venv env
env/bin/python -m pip install --quiet --no-deps surgsafe-*.whl
libraries "$python" > "$(libraries env/bin/python)/borrowed.pth"
env/bin/python -c 'import surgsafe, sys; assert surgsafe.__file__.startswith(sys.prefix)'

env/bin/surgsafe data phantom phantom --videos 8 --seconds 60 --height 96
run=$(env/bin/surgsafe train -m experiment=det_init,lg_cvs recipe=smoke data.root=phantom | tail -n 1)
frames=(phantom/test/*.jpg)
env/bin/surgsafe predict "${frames[0]}" --model "$run" --out case
grep -q "Hepatocystic triangle" case/report.html
echo "The wheel works."
