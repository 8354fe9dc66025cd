"""Store a tiny run of each task in today's format, for later releases to be tested on."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from safetensors.torch import save_file

from surgsafe.runs.folder import FORMAT_VERSION

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.append(str(TESTS))
from test_stored_runs import answers_of  # noqa: E402

TINY = "test_efficientnet"
COMMANDS = [
    "data phantom frames --videos 8 --seconds 60 --height 96",
    "data phantom videos --like cholec80 --videos 3 --seconds 130",
    f"train recipe=smoke data.root=frames experiment=lg_cvs network.backbone={TINY}",
    f"train recipe=smoke data.root=frames experiment=encoder backbone={TINY} temporal=true",
    "train recipe=smoke data.root=videos experiment=rsd auxiliary=segmentation pipeline=regularize",
    "train recipe=smoke data.root=videos experiment=rsd auxiliary=progress",
]

if __name__ == "__main__":
    out = TESTS / "stored" / f"format-{FORMAT_VERSION}"
    if out.exists():
        sys.exit(f"{out} exists, and a released format's runs are never rewritten.")
    with TemporaryDirectory() as scratch:
        for command in COMMANDS:
            subprocess.run(
                [sys.executable, "-m", "surgsafe", *command.split()], cwd=scratch, check=True
            )
        shutil.copytree(Path(scratch) / "runs", out, ignore=shutil.ignore_patterns(".*", "*.png"))
    for run in out.iterdir():
        save_file(answers_of(run), run / "answers.safetensors")
