"""What is measured."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench import steps, waits
from bench.inputs import Inputs
from bench.timing import Job, Measurement, Setup, time_command

ENDOSCAPES_FRAMES, VIDEO_SECONDS, SEEDS = 58_000, 60, 3
FRAMES_FOR_A_BOX_FRAME = 60  # that trains: one frame in 30 has boxes, and half the videos train
LG_CVS, DEEP_CVS = "experiment=lg_cvs", "experiment=deep_cvs"
WITH, WITHOUT = "reconstruction=true", "reconstruction=false"


class FrameRow(NamedTuple):
    """A cost per frame, measured for each recipe. Its figures are in I."""

    label: str
    overrides: tuple[str, ...]
    peer: float  # recorded on the machine of docs/speed.md, and not measured by this
    targets: dict[str, float]
    measure: Callable[[Setup, Path, Sequence[str]], Measurement] = steps.train

    def job(self, setup: Setup, inputs: Inputs, data: Path | None, extra: Sequence[str]) -> Job:
        root = data or inputs.frames(setup.batch * (1 + setup.steps) * FRAMES_FOR_A_BOX_FRAME)
        return partial(self.measure, setup, root, [*self.overrides, *extra])


def _row(
    label: str, overrides: tuple[str, ...], peer: float, paper: float, fast: float
) -> FrameRow:
    return FrameRow(label, overrides, peer, {"paper": paper, "fast": fast})


FRAME_ROWS = {
    "stage1": _row("Stage 1 training", ("experiment=detector",), 26.8, 16, 8),
    "lg_cvs_reconstruction": _row(
        "LG-CVS training with reconstruction", (LG_CVS, WITH), 23.1, 12, 6
    ),
    "lg_cvs": _row("LG-CVS training without", (LG_CVS, WITHOUT), 16.4, 7.5, 3.7),
    "deep_cvs_reconstruction": _row(
        "DeepCVS training with reconstruction", (DEEP_CVS, WITH), 78.2, 12, 6
    ),
    "deep_cvs": _row("DeepCVS training without", (DEEP_CVS, WITHOUT), 9.9, 5, 2),
    "prediction": _row("LG-CVS prediction", (LG_CVS, WITHOUT), 10.2, 5, 2.5)._replace(
        measure=steps.predict
    ),
}


class Wait(NamedTuple):
    """Any other cost. One that `scales` can be measured at a multiple of its usual size."""

    label: str
    job: Callable[[Setup, Inputs, int], Job]
    scales: bool = False


def _table(setup: Setup, inputs: Inputs, scale: int) -> Job:
    runs = inputs.table_3_runs(SEEDS * scale)
    return partial(time_command, setup, "table", "table3", "--runs", runs, "--out", runs / "tables")


def _check(setup: Setup, inputs: Inputs, scale: int) -> Job:
    return partial(time_command, setup, "data", "check", inputs.frames(ENDOSCAPES_FRAMES * scale))


def _dry_run(setup: Setup, inputs: Inputs, _: int) -> Job:
    paths = f"data.root='{inputs.frames(1)}'", f"runs='{inputs.folder / 'runs'}'"
    return partial(time_command, setup, "train", LG_CVS, "dry_run=true", *paths)


def _predict(setup: Setup, inputs: Inputs, scale: int) -> Job:
    video = inputs.video(VIDEO_SECONDS * scale)
    return partial(waits.predict_video, setup, video, inputs.laptop_run())


def _decode(setup: Setup, inputs: Inputs, scale: int) -> Job:
    return partial(waits.decode, setup, inputs.video(VIDEO_SECONDS * scale))


def _sampler(setup: Setup, _: Inputs, scale: int) -> Job:
    return partial(waits.sampler_sweep, setup, steps.SURGERIES, steps.SURGERY_SECONDS * scale)


WAITS = {
    "help": Wait("`surgsafe --help`", lambda setup, *_: partial(time_command, setup, "--help")),
    "dry_run": Wait("`train dry_run=true`, which imports everything", _dry_run),
    "check": Wait("`data check`, 58,000 frames", _check, scales=True),
    "table": Wait("`table table3`, 54 runs", _table, scales=True),
    "decode": Wait("Decoding, for each second of video", _decode, scales=True),
    "predict": Wait("`predict`, `laptop` LG-CVS, for each second of video", _predict, scales=True),
    "sampler": Wait("Sampler sweep, 80 surgeries", _sampler, scales=True),
    "rsd_laptop": Wait(
        "RSD epoch on features, 80 surgeries, `laptop` (every tenth second)",
        lambda setup, *_: partial(steps.rsd_epoch, setup, "laptop"),
    ),
    "rsd_paper": Wait(
        "RSD epoch on features, 80 surgeries, `paper`",
        lambda setup, *_: partial(steps.rsd_epoch, setup, "paper"),
    ),
}
