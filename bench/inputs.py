"""Generated data of the real sizes. Each piece is made when a row first asks for it."""

import json
import shutil
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from bench.timing import surgsafe
from surgsafe.data.frames.endoscapes import BOX_FILE, CVS_FILE
from surgsafe.data.phantom.endoscapes import write_phantom
from surgsafe.data.phantom.scene import Patient
from surgsafe.data.records import SPLITS
from surgsafe.files import atomic, atomic_folder
from surgsafe.metrics.cvs import columns
from surgsafe.runs.config import composer, job_of
from surgsafe.runs.folder import RunFolder
from surgsafe.runs.plan import KnownData, plan_run
from surgsafe.tables.definition import read_table

SIZE = 480, 854
VIDEOS, SECONDS = 8, 60  # of the phantom that larger sets repeat
GRAIN = 0.12
FRAME_RATE, BIT_RATE, LOOP_SECONDS = 25, 2_500_000, 5
TEST_FRAMES, TEST_VIDEOS = 1799, 40  # as in Endoscapes
UNTRAINED = [
    "recipe=laptop",
    "experiment=lg_cvs",
    "network.detector_weights=random",
    "detector.min_score=0",
    *(f"{stage}.{key}=1" for stage in ("stage1", "stage2") for key in ("epochs", "max_batches")),
]


@dataclass(frozen=True)
class Inputs:
    folder: Path

    def frames(self, count: int) -> Path:
        """A set like Endoscapes, of at least `count` frames. Most are hard links."""
        copies = -(-count // (VIDEOS * SECONDS))
        return self._once(f"frames-{copies}", lambda out: _repeat_set(self._phantom, copies, out))

    def video(self, seconds: int) -> Path:
        """H.264 at 25 frames a second."""
        loop = self._once("loop.mp4", _film)
        return self._once(f"video-{seconds}.mp4", lambda out: _repeat_video(loop, seconds, out))

    def laptop_run(self) -> Path:
        """LG-CVS after one step from random weights."""

        def train(out: Path) -> None:
            paths = f"data.root='{self._phantom}'", f"runs='{self.folder / 'runs'}'"
            Path(surgsafe("train", *UNTRAINED, *paths).splitlines()[-1]).rename(out)

        return self._once("laptop-run", train)

    def table_3_runs(self, seeds: int) -> Path:
        return self._once(
            f"table3-{seeds}",
            lambda out: _imitate_sweep(RunFolder(self.laptop_run()), self._phantom, seeds, out),
        )

    @property
    def _phantom(self) -> Path:
        return self._once("phantom", _draw_frames)

    def _once(self, name: str, make: Callable[[Path], None]) -> Path:
        if not (self.folder / name).exists():
            make(self.folder / name)
        return self.folder / name


def _draw_frames(out: Path) -> None:
    """Grain makes each JPEG as large as a real one, about 125 kB, and so as slow to read."""
    grain = Image.fromarray(np.random.default_rng(0).integers(256, size=(*SIZE, 3), dtype=np.uint8))
    with atomic_folder(out) as root:
        write_phantom(root, VIDEOS, SECONDS, SIZE[0])
        for path in list(root.glob("*/*.jpg")):
            with Image.open(path) as smooth:
                Image.blend(smooth, grain, GRAIN).save(path, quality=90)


def _repeat_set(source: Path, copies: int, out: Path) -> None:
    """Each copy has videos of its own. A quarter of the copies have masks."""
    with atomic_folder(out) as root:
        for folder in (*SPLITS, "semseg", *(f"{split}_seg" for split in SPLITS)):
            own = range(-(-copies // 4) if "seg" in folder else copies)
            (root / folder).mkdir()
            for path in (source / folder).iterdir():
                if path.name in (BOX_FILE, CVS_FILE):
                    content = _repeat_annotations(json.loads(path.read_text()), own)
                    (root / folder / path.name).write_text(json.dumps(content))
                elif path.suffix != ".json":
                    for copy in own:
                        (root / folder / _renamed(path.name, copy)).hardlink_to(path)


def _renamed(file_name: str, copy: int) -> str:
    video, rest = file_name.split("_")
    return f"{int(video) + copy * VIDEOS}_{rest}"


def _repeat_annotations(content: dict[str, Any], copies: range) -> dict[str, Any]:
    apart = 10**9  # the identifiers of two copies
    images = [
        image
        | {
            "id": image["id"] + copy * apart,
            "file_name": _renamed(image["file_name"], copy),
            "video_id": image["video_id"] + copy * VIDEOS,
        }
        for copy, image in product(copies, content["images"])
    ]
    annotations = [
        one | {key: one[key] + copy * apart for key in ("id", "image_id")}
        for copy, one in product(copies, content["annotations"])
    ]
    return content | {"images": images, "annotations": annotations}


def _pictures() -> Iterator[np.ndarray]:
    """A new view each second, which then drifts, with enough noise to use the whole bit rate."""
    rng = np.random.default_rng(0)
    patient = Patient.random(rng)
    for second in range(LOOP_SECONDS):
        view = np.asarray(patient.draw(second / LOOP_SECONDS, SIZE, rng).image).clip(max=247)
        for frame in range(FRAME_RATE):
            yield np.roll(view, 2 * frame, axis=1) + rng.integers(
                8, size=view.shape, dtype=np.uint8
            )


def _film(out: Path) -> None:
    with atomic(out) as draft, av.open(str(draft), "w") as container:
        stream = container.add_stream("libx264", FRAME_RATE, {"preset": "veryfast"})
        (stream.height, stream.width), stream.bit_rate = SIZE, BIT_RATE
        for picture in _pictures():
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())


def _repeat_video(loop: Path, seconds: int, out: Path) -> None:
    with atomic(out) as draft, av.open(str(draft), "w") as container, av.open(str(loop)) as source:
        stream = container.add_stream_from_template(source.streams.video[0])
        for start in range(0, seconds, LOOP_SECONDS):
            source.seek(0)
            for packet in source.demux(video=0):
                if packet.pts is not None and packet.dts is not None:
                    shift = int(start / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    container.mux(packet)


def _imitate_sweep(template: RunFolder, data: Path, seeds: int, out: Path) -> None:
    """Folders with the settings of Table 3's runs, and random predictions of the real number."""
    rng, known = np.random.default_rng(0), KnownData()
    table = template.read_predictions("test").sample(TEST_FRAMES, replace=True, random_state=0)
    table["frame"] = np.arange(TEST_FRAMES)
    table["video"] = table["frame"] * TEST_VIDEOS // TEST_FRAMES
    with atomic_folder(out) as runs, composer() as compose:
        for cell in read_table("table3").cells:
            overrides = ["recipe=smoke", *cell.overrides.values()]
            job = job_of(compose([*overrides, f"data.root='{data}'"]), overrides)
            for seed in range(seeds):
                plan = plan_run(_with_seed(job.run, seed), runs, known)
                facts = {
                    "overrides": job.overrides,
                    "lineage": plan.lineage,
                    "revisions": plan.spec.revisions,
                    "test_rows": TEST_FRAMES,
                }
                shutil.copytree(template.path, plan.folder.path, copy_function=_link)
                provenance = template.read_provenance().model_copy(update=facts)
                plan.folder.write_config(plan.spec.config, provenance)
                table[columns()] = rng.random((TEST_FRAMES, 3))
                plan.folder.write_results(template.read_metrics(), {"test": table})


def _link(source: str, copy: str) -> None:
    Path(copy).hardlink_to(source)


def _with_seed(run: dict[str, Any], seed: int) -> dict[str, Any]:
    """Far quicker than composing the config again."""
    run = deepcopy(run)
    for one in (run, *run["needs"].values()):
        one["data"]["seed"] = seed
    return run
