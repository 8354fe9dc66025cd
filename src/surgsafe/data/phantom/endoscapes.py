"""Writing generated scenes in the layout of Endoscapes2023."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pycocotools.mask as coco_mask
from PIL import Image

from surgsafe.data.frames.endoscapes import BOX_FILE, CVS_FILE
from surgsafe.data.phantom import mark_as_generated
from surgsafe.data.phantom.scene import Patient, Scene, frame_size
from surgsafe.errors import UserError
from surgsafe.files import atomic_folder
from surgsafe.progress import progress_bar
from surgsafe.structures import CLASSES, Size

FRAME_RATE = 25
CVS_EVERY, BOXES_EVERY = 5, 30  # seconds
BLACK_SHARE = 0.04
# Each annotation file, and the flag of the frames that it lists
FILES = {"annotation_coco_vid.json": "id", CVS_FILE: "is_ds_keyframe", BOX_FILE: "is_det_keyframe"}


class _Written(NamedTuple):
    record: dict[str, Any]
    annotations: list[dict[str, Any]]


def write_phantom(
    out: Path, videos: int = 40, seconds: int = 90, height: int = 240, seed: int = 0
) -> None:
    """Three fifths of the videos train. The first of each split, and every other, has masks."""
    if not (5 <= videos <= 1000 and 30 <= seconds <= 3600 and seed >= 0):
        raise UserError("Choose 5-1000 videos, 30-3600 seconds and a seed of 0 or more.")
    size = frame_size(height)
    ids = np.split(np.arange(1, videos + 1), [videos * 3 // 5, videos * 4 // 5])
    with atomic_folder(out) as root, progress_bar("Drawing", total=videos) as progress:
        mark_as_generated(root)
        (root / "semseg").mkdir()
        (root / "seg_label_map.txt").write_text("\n".join(CLASSES) + "\n")
        for split, members in zip(("train", "val", "test"), ids, strict=True):
            (root / split).mkdir()
            with_masks = members[::2].tolist()
            frames: list[_Written] = []
            for video in members.tolist():
                scenes = _film(seconds, size, np.random.default_rng([seed, video]))
                frames += _write_video(root, split, video, scenes, video in with_masks)
                progress.update()
            _write_annotations(root / split, frames)
            masked = _of_videos(frames, with_masks)
            _write_annotations(root / f"{split}_seg", masked, [BOX_FILE])
            if split == "train":
                _write_folds(root, frames, members)
            np.savetxt(root / f"{split}_vids.txt", members)
            np.savetxt(root / f"{split}_seg_vids.txt", with_masks)


def _film(seconds: int, size: Size, rng: np.random.Generator) -> Iterator[Scene]:
    patient = Patient.random(rng)
    for second in range(seconds):
        is_black = rng.random() < BLACK_SHARE
        yield Scene.black(size) if is_black else patient.draw(second / seconds, size, rng)


def _write_video(
    root: Path, split: str, video: int, scenes: Iterator[Scene], with_masks: bool
) -> Iterator[_Written]:
    # Videos start at different points of the 30 s cycle, so that boxes cover every stage.
    start = 600 - CVS_EVERY * ((5 * video) % (BOXES_EVERY // CVS_EVERY))
    for second, scene in enumerate(scenes, start):
        name = f"{video}_{second * FRAME_RATE}"
        scene.image.save(root / split / f"{name}.jpg", quality=90)
        has_cvs, has_boxes = second % CVS_EVERY == 0, second % BOXES_EVERY == 0
        if has_cvs:
            votes = scene.votes()  # the frames until the next keyframe repeat these
        record = {
            "id": video * 10**6 + second * FRAME_RATE,
            "file_name": f"{name}.jpg",
            "height": scene.image.height,
            "width": scene.image.width,
            "video_id": video,
            "frame_id": None,
            "ds": votes,
            "is_ds_keyframe": has_cvs,
            "is_det_keyframe": has_boxes,
        }
        if has_boxes and with_masks:
            _semantic(scene).save(root / "semseg" / f"{name}.png")
        objects = zip(scene.labels, scene.masks, strict=True) if has_boxes else []
        yield _Written(record, [_annotation(record["id"], *one, with_masks) for one in objects])


def _semantic(scene: Scene) -> Image.Image:
    classes = np.zeros(scene.image.size[::-1], np.uint8)
    for label, mask in zip(scene.labels, scene.masks, strict=True):
        classes[mask] = label
    return Image.fromarray(classes)


def _annotation(image_id: object, label: int, mask: np.ndarray, with_mask: bool) -> dict[str, Any]:
    encoded = coco_mask.encode(np.asfortranarray(mask))
    return {
        "image_id": image_id,
        "category_id": label,
        "bbox": coco_mask.toBbox(encoded).tolist(),
        "area": int(mask.sum()),
        "iscrowd": 0,
        "segmentation": encoded | {"counts": encoded["counts"].decode()} if with_mask else [],
    }


def _of_videos(frames: list[_Written], videos: Iterable[int]) -> list[_Written]:
    wanted = set(videos)
    return [frame for frame in frames if frame.record["video_id"] in wanted]


def _write_folds(root: Path, frames: list[_Written], videos: np.ndarray) -> None:
    for folder, step in (("12_5", 8), ("25", 4)):
        for fold in range(3):
            members = _of_videos(frames, videos[fold::step])
            _write_annotations(root / folder / f"train_{fold}", members)


def _write_annotations(folder: Path, frames: list[_Written], names: Iterable[str] = FILES) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        members = [frame for frame in frames if frame.record[FILES[name]]]
        annotations = [annotation for frame in members for annotation in frame.annotations]
        content = {
            "images": [frame.record for frame in members],
            "annotations": [one | {"id": n} for n, one in enumerate(annotations, start=1)],
            "categories": [{"id": n, "name": label} for n, label in enumerate(CLASSES) if n],
        }
        (folder / name).write_text(json.dumps(content))
