"""The download as users have it. Each quirk reads as the clean one; each fault is named."""

import json
import shutil

import numpy as np
import pandas as pd
import pycocotools.mask as coco_mask
import pytest
import torch
from helpers import editing, fingerprints_of, refusal, surgsafe
from PIL import Image

from surgsafe.data.census import take_census
from surgsafe.data.frames.endoscapes import BOX_FILE, CVS_FILE, Endoscapes
from surgsafe.data.frames.module import LabelledData
from surgsafe.data.images import instance_masks, read_semantic
from surgsafe.data.records import SPLITS, Frame, Instance, RunLengths
from surgsafe.structures import IGNORED


def fingerprints(root):
    return fingerprints_of(Endoscapes(root))


def each_file(change):
    def apply(root):
        for path in root.rglob("*.json"):
            with editing(path) as content:
                change(content)

    apply.__name__ = change.__name__
    return apply


@each_file
def swapped_sizes_and_reindexed_frames(content):
    content["images"].reverse()
    for index, image in enumerate(content["images"]):
        image.update(height=image["width"], width=image["height"], frame_id=index, video_id=0)


@each_file
def opaque_ids(content):
    for image in content["images"]:
        image["id"] = f"x{image['id']}"
    for annotation in content["annotations"]:
        annotation["image_id"] = f"x{annotation['image_id']}"


@each_file
def renumbered_and_capitalised_categories(content):
    for category in content["categories"]:
        category.update(id=6 - category["id"], name=category["name"].title())
    for annotation in content["annotations"]:
        annotation["category_id"] = 6 - annotation["category_id"]


@each_file
def absent_null_and_empty_segmentations(content):
    for index, annotation in enumerate(a for a in content["annotations"] if not a["segmentation"]):
        del annotation["segmentation"]
        annotation.update([{}, {"segmentation": None}, {"segmentation": {}}][index % 3])


def every_frame_in_every_file(root):
    """Frames between keyframes carry filled-in labels and no boxes."""
    for split in SPLITS:
        for name in (CVS_FILE, BOX_FILE):
            shutil.copy(root / split / "annotation_coco_vid.json", root / split / name)


def no_list_of_all_frames(root):
    for path in root.rglob("annotation_coco_vid.json"):
        path.unlink()


def test_masks_in_colours_are_reported(download):
    path = next(download.glob("semseg/*.png"))
    Image.new("RGB", Image.open(path).size, (255, 0, 0)).save(path)
    assert [f"{path} is in colours" in one for one in take_census(download).problems] == [True]


def mac_litter(root):
    shutil.copytree(root / "val", root / "__MACOSX" / "val")
    for name in ("train/._7_100.jpg", "train/.DS_Store", "semseg/._1_15000.png"):
        (root / name).write_bytes(b"\0\5\26\7")


def train_seg_absent(root):
    shutil.rmtree(root / "25/train_2")
    (root / "train_seg").rename(root / "25/train_2")


def links_as_text_files(root):
    train_seg_absent(root)
    (root / "train_seg").write_text("25/train_2")
    (root / "train_seg_vids.txt").write_text("25/train_2_vids.txt")
    for image in (root / "val").glob("*.jpg"):
        (root / "val_seg" / image.name).write_text(f"../val/{image.name}")


def saved_on_windows(root):
    for path in root.rglob("*.json"):
        path.write_text(
            json.dumps(json.loads(path.read_text()), indent=1), "utf-8-sig", None, "\r\n"
        )
    for path in root.glob("*_vids.txt"):
        path.write_text(path.read_text() + "\n", "utf-8-sig", None, "\r\n")
    for path in root.rglob("*.jpg"):
        path.rename(path.with_suffix(".JPG"))


@pytest.mark.parametrize(
    "quirk",
    [
        swapped_sizes_and_reindexed_frames,
        opaque_ids,
        renumbered_and_capitalised_categories,
        absent_null_and_empty_segmentations,
        every_frame_in_every_file,
        no_list_of_all_frames,
        mac_litter,
        train_seg_absent,
        links_as_text_files,
        saved_on_windows,
    ],
)
def test_a_quirk_changes_nothing(phantom, download, quirk):
    quirk(download)
    assert fingerprints(download) == fingerprints(phantom)


def test_the_parent_folder_will_do(phantom):
    assert fingerprints(phantom.parent) == fingerprints(phantom)


def test_a_fold_limits_every_kind_of_label_in_training_alone(phantom):
    source = Endoscapes(phantom, "25/train_2")
    for labels in ("cvs", "boxes", "masks"):
        assert {frame.video for frame in source.frames("train", labels)} == {3}
    assert {frame.video for frame in source.frames("val", "cvs")} == {5, 6}


def test_frames_sort_as_numbers(download):
    with editing(download / "train" / CVS_FILE) as content:
        for record, name in zip(content["images"], ["1_900.jpg", "10_25.jpg"], strict=False):
            (download / "train" / record["file_name"]).rename(download / "train" / name)
            record["file_name"] = name
    frames = Endoscapes(download).frames("train", "cvs")
    assert (frames[0].image.name, frames[-1].image.name) == ("1_900.jpg", "10_25.jpg")


def test_no_boxes_means_empty_only_on_a_box_keyframe(download):
    with editing(download / "train" / CVS_FILE) as content:
        content["annotations"] = []
        expected = [() if image["is_det_keyframe"] else None for image in content["images"]]
    assert [frame.instances for frame in Endoscapes(download).frames("train", "cvs")] == expected


def test_polygons_and_both_kinds_of_run_lengths_give_the_same_mask():
    expected = np.zeros((4, 5), dtype=bool)
    expected[1:3, 1:4] = True
    compressed = coco_mask.encode(np.asfortranarray(expected))["counts"].decode()
    outlines = [
        [[1, 1, 4, 1, 4, 3, 1, 3]],
        RunLengths((4, 5), [5, 2, 2, 2, 2, 2, 5]),
        RunLengths((4, 5), compressed),
    ]
    masks = instance_masks([Instance(1, (1, 1, 4, 3), outline) for outline in outlines], (4, 5))
    assert (masks.numpy() == expected).all()


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_semantic_values_that_are_no_class_are_ignored(tmp_path, mode):
    Image.fromarray(np.array([[0, 6, 7, 255]], np.uint8)).convert(mode).save(tmp_path / "a.png")
    assert read_semantic(tmp_path / "a.png").tolist() == [[0, 6, IGNORED, IGNORED]]


def test_check_counts_each_split(phantom):
    records = json.loads((phantom / "val" / CVS_FILE).read_text())["images"]
    positives = sum(record["ds"][1] > 0.6 for record in records)
    rows = [line.split() for line in surgsafe("data", "check", phantom).splitlines()]
    assert ["frames", "240", "120", "120"] in rows
    assert ["CVS", "keyframes", "48", "24", "24"] in rows
    assert next(row for row in rows if row[:1] == ["C2"])[-2] == str(positives)


def test_check_lists_every_problem_at_once(download):
    missing, cut = (download / "train" / f"1_{frame}.jpg" for frame in (15000, 15125))
    missing.unlink()
    cut.write_bytes(cut.read_bytes()[:900])
    shutil.copy(download / "train/2_15000.jpg", download / "test")
    (download / "val" / BOX_FILE).write_text('{"images": [')
    (download / "test_vids.txt").write_text("seven")
    with editing(download / "test" / BOX_FILE) as content:
        content["categories"][4]["name"] = "liver"
    with editing(download / "test" / CVS_FILE) as content:
        content["images"][3]["ds"][0] = 2
    with editing(download / "val" / CVS_FILE) as content:
        for image in content["images"]:
            image["ds"][2] = 1 / 3
    with editing(download / "train_seg" / BOX_FILE) as content:
        content["annotations"][-1]["segmentation"] = None

    message = refusal("data", "check", download)
    for problem in (
        f"{missing} is missing",
        f"{cut} is not a readable image",
        "Video 2 is in test and train",
        f"val/{BOX_FILE} is not valid JSON",
        "test_vids.txt",
        "unknown category 'liver'",
        "images.3.ds",
        "val split has no positive frame for C3",
        "has a box but no mask",
    ):
        assert problem in message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"segmentation": {"size": [96, 170], "counts": [1, 5]}}, "do not add up"),
        ({"segmentation": {"size": [96, 170], "counts": "15"}}, "do not add up"),
        ({"segmentation": [1, 1, 4, 1, 4, 3]}, "lists of polygons"),
        ({"bbox": [0.1, 0.2, 0.3, 0.3]}, "not in pixels"),
        ({"bbox": [400, 200, 100, 100]}, "not in pixels"),
        ({"bbox": [9, 9, -5, 5]}, "annotations.0.bbox"),
    ],
)
def test_a_bad_annotation_is_named_and_hides_no_other_problem(download, change, message):
    with editing(download / "val_seg" / BOX_FILE) as content:
        content["annotations"][0].update(change)
        content["images"].append({"id": 1, "file_name": "5_1.jpg"})
    (download / "25/train_1" / CVS_FILE).write_text("{}")
    problems = "\n".join(take_census(download).problems)
    assert all(part in problems for part in (message, "5_1.jpg is missing", "25/train_1"))


def test_a_folder_that_is_no_data_set(tmp_path):
    assert "There is no folder" in refusal("data", "check", tmp_path / "absent")
    assert "has no train, val or test folder" in refusal("data", "check", tmp_path)


def test_counts_of_the_real_sample(samples):
    counts, problems = take_census(samples / "endoscapes-sample")
    assert problems == []
    assert counts.loc["CVS keyframes"].tolist() == [262, 76, 74]
    assert counts.loc["  masks"].tolist() == [1245, 363, 270]


def test_positive_weights_of_the_full_training_split(samples):
    table = pd.read_csv(samples / "endoscapes-cvs-votes.csv").query("split == 'train'")
    votes = table.filter(like="rater").to_numpy().reshape(-1, 3, 3).mean(axis=2)
    data = LabelledData(samples, "cvs", batch_size=1)
    data.frames["train"] = [Frame(0, 0, samples, tuple(row)) for row in votes.tolist()]
    expected = torch.tensor([3.1985, 4.4615, 2.7952])
    torch.testing.assert_close(data.positive_weights(), expected, atol=1e-4, rtol=0)
