"""A user's own frames or videos, with a label sheet and what CVAT or Label Studio export."""

import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pycocotools.mask as coco_mask
import pytest
from helpers import Command, editing, fingerprints_of, refusal, surgsafe
from PIL import Image
from test_cholec80 import clock_readings, write_clock

from surgsafe.data.frames.endoscapes import Endoscapes
from surgsafe.data.frames.module import LabelledData
from surgsafe.data.frames.own import OwnSet
from surgsafe.data.images import instance_masks, read_image
from surgsafe.data.records import SPLITS
from surgsafe.runs.folder import RunFolder
from surgsafe.runs.learned import Learned
from surgsafe.structures import CLASSES

NAMES = {1: "=Case é", 2: "case 02", 3: "case 3", 4: "case 4", 5: "case 5", 7: "case 10"}


def as_lists(mask):
    """Run lengths as CVAT writes them: uncompressed, and starting with the background."""
    ends = np.flatnonzero(np.diff(mask.ravel("F"), prepend=0, append=2))
    return np.diff(ends, prepend=0).tolist()


def export(frames, path, name_of):
    images, annotations = [], []
    for index, frame in enumerate(frames):
        images.append({"id": index, "file_name": name_of(frame), "width": None, "height": None})
        for instance in frame.instances:
            x1, y1, x2, y2 = instance.box
            encoded = {"size": list(instance.outline.size), "counts": instance.outline.counts}
            forms = [encoded, encoded | {"counts": as_lists(coco_mask.decode(encoded).astype(int))}]
            annotations.append(
                {
                    "image_id": index,
                    "category_id": instance.label - 1,
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "segmentation": forms[instance.label % 2],
                }
            )
    categories = [{"id": n, "name": c.replace("_", " ").title()} for n, c in enumerate(CLASSES[1:])]
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )


@pytest.fixture(scope="module")
def originals(phantom):
    source = Endoscapes(phantom)
    return {
        labels: [frame for frame in source.frames("all", labels) if frame.video in NAMES]
        for labels in ("cvs", "masks")
    }


@pytest.fixture
def own(phantom, originals, tmp_path):
    """Six of the generated videos, as a folder of frames each, a sheet and a COCO file."""
    root = tmp_path / "own"
    for video, name in NAMES.items():
        (root / "frames" / name).mkdir(parents=True)
        for image in phantom.glob(f"*/{video}_*.jpg"):
            number = int(image.stem.split("_")[1])
            shutil.copy(image, root / "frames" / name / f"frame_{number:06d}.jpg")
    rows = [(NAMES[frame.video], frame.number, *frame.votes) for frame in originals["cvs"]]
    pd.DataFrame(rows, columns=["video", "frame", "c1", "c2", "c3"]).to_csv(
        root / "labels.csv", index=False
    )
    export(
        originals["masks"],
        root / "annotations/instances_default.json",
        lambda frame: f"{NAMES[frame.video]}/frame_{frame.number:06d}.jpg",
    )
    return root


def fingerprints(root):
    return fingerprints_of(OwnSet(root))


def rewrite_sheet(root, change, **options):
    sheet = pd.read_csv(root / "labels.csv", converters=dict.fromkeys(["c1", "c2", "c3"], float))
    change(sheet).to_csv(root / "labels.csv", index=False, **options)


def flatten(root, prefix=lambda index: ""):
    (root / "images").mkdir()
    for index, image in enumerate(sorted(root.glob("frames/*/*"))):
        image.rename(root / "images" / f"{prefix(index)}{image.parent.name}_{image.name[6:]}")


def label_studio(root, originals):
    """Each upload has its prefix, on disk and in the export."""
    flatten(root, lambda index: f"{index * 7919:08x}-")
    stored = {image.name[9:]: image.name for image in root.glob("images/*")}
    shutil.rmtree(root / "annotations")
    export(
        originals["masks"],
        root / "result.json",
        lambda frame: "images\\3\\" + stored[f"{NAMES[frame.video]}_{frame.number:06d}.jpg"],
    )
    shutil.copytree(root / "images", root / "an earlier export/images")


def prefixes_in_the_export_alone(root, originals):
    flatten(root)
    export(
        originals["masks"],
        root / "annotations/instances_default.json",
        lambda frame: f"C:\\upload\\0a1b2c3d__{NAMES[frame.video]}_{frame.number:06d}.jpg",
    )


def a_cvat_export_for_each_video(root, originals):
    shutil.rmtree(root / "annotations")
    for video, name in NAMES.items():
        (root / name / "images").mkdir(parents=True)
        (root / "frames" / name).rename(root / name / "images/default")
        export(
            [frame for frame in originals["masks"] if frame.video == video],
            root / name / "annotations/instances_default.json",
            lambda frame: f"frame_{frame.number:06d}.jpg",
        )


def rows_by_file(root, _):
    def change(sheet):
        files = sheet.pop("video") + sheet.pop("frame").map("\\frame_{:06d}.JPG".format)
        return sheet.assign(Filename=files)

    rewrite_sheet(root, change)


def a_german_spreadsheet(root, _):
    def change(sheet):
        sheet["video"] = sheet["video"].str.upper().str.replace("02", "2")
        return pd.concat([sheet[::-1], sheet[:2]]).rename(columns=str.upper)

    rewrite_sheet(root, change, sep=";", decimal=",", encoding="utf-8-sig")
    (root / "labels.csv").rename(root / "annotations/Bewertung.CSV")


def litter(root, _):
    shutil.copytree(root / "annotations", root / "__MACOSX")
    (root / "frames/case 3/._frame_015000.jpg").write_bytes(b"\0")
    (root / "frames/loop").symlink_to(root)
    (root / "notes.json").write_text('{"categories": [{"id": 0, "name": "Tool"}], "info": {}}')
    (root / "patients.csv").write_text("video,age\n")


@pytest.mark.parametrize(
    "form",
    [
        label_studio,
        a_cvat_export_for_each_video,
        prefixes_in_the_export_alone,
        rows_by_file,
        a_german_spreadsheet,
        litter,
    ],
)
def test_another_form_changes_nothing(own, originals, form):
    before = fingerprints(own)
    form(own, originals)
    assert fingerprints(own) == before


def test_labels_and_masks_are_those_of_the_originals(own, originals):
    source = OwnSet(own)
    for labels, expected in originals.items():
        for frame, original in zip(source.frames("all", labels), expected, strict=True):
            assert source.name_of(frame.video) == NAMES[original.video]
            assert frame.image.read_bytes() == original.image.read_bytes()
            assert frame.votes == pytest.approx(original.votes)
            if labels == "masks":
                size = Image.open(frame.image).size[::-1]
                ours, theirs = frame.instances, original.instances
                assert [(a.label, a.box) for a in ours] == [(b.label, b.box) for b in theirs]
                assert instance_masks(ours, size).equal(instance_masks(theirs, size))


def test_the_root_is_all_that_training_and_evaluation_need(own, tmp_path):
    with editing(own / "annotations/instances_default.json") as content:
        content["annotations"][0]["segmentation"] = [[1, 1, 40, 1, 40, 30]]
    assert "No problems" in surgsafe("data", "check", own)
    run = Command(own, tmp_path / "runs").train("experiment=lg_cvs", "detector=mask_rcnn")
    (detector,) = (tmp_path / "runs").glob("detector*")
    # Videos with masks are dealt first, and every kind of label is split alike.
    assert set(RunFolder(detector).read_predictions("test")["video"]) == {"case 5"}
    surgsafe("evaluate", run, "--data", own, "--out", tmp_path / "out")
    assert set(RunFolder(tmp_path / "out").read_predictions("test")["video"]) == {"case 5"}


def test_a_split_column_decides(own):
    splits = {"case 02": "Test", "case 4": "validation"}
    rewrite_sheet(own, lambda sheet: sheet.assign(split=sheet["video"].map(splits)))
    source = OwnSet(own)
    names = [{source.name_of(f.video) for f in source.frames(split, "cvs")} for split in SPLITS]
    assert names[1:] == [{"case 4"}, {"case 02"}]
    rewrite_sheet(own, lambda sheet: sheet.assign(split=["train", "test"] * (len(sheet) // 2)))
    assert "line 3 puts =Case é in test" in refusal("data", "check", own)


def test_faults_of_rows_are_named_by_line(own):
    first, *rows = (own / "labels.csv").read_text("utf-8").splitlines()
    bad = [
        "case 3,1,0,0,0",
        "nobody,1,0,0,0",
        "case 3,15025,0,0,1.5",
        "case 3,15025,0,0,0",
        "CASE 03,15025,0,0,1",
    ]
    (own / "labels.csv").write_text("\n".join([first, *bad, *rows]), "utf-8")
    with editing(own / "annotations/instances_default.json") as content:
        content["images"][0]["file_name"] = "absent.jpg"
    message = refusal("data", "check", own)
    for problem in (
        "line 2: case 3 has no frame 1",
        "line 3: there is no video file, and no frame, of 'nobody'",
        "line 4: c3 is '1.5'",
        f"line 6 labels frame 15025 of case 3 again, and disagrees with {own}/labels.csv, line 5",
        "has no image absent.jpg",
    ):
        assert problem in message


def test_an_image_that_could_be_of_several_videos_is_not_guessed(own):
    with editing(own / "annotations/instances_default.json") as content:
        content["images"][0]["file_name"] = "frame_015000.jpg"
        content["images"][1]["file_name"] = "case 3/frame_000007.jpg"
    shutil.copy(own / "frames/case 4/frame_015000.jpg", own / "frames/case 4/frame_000007.jpg")
    message = refusal("data", "check", own)
    assert "frame_015000.jpg could be" in message
    assert "has no image case 3/frame_000007.jpg" in message


def test_the_history_of_frames_needs_their_rate(own, tmp_path):
    command = Command(own, tmp_path)
    assert "data.frame_rate=N" in command.refusal("experiment=resnet50", "data.history=2")
    data = LabelledData(own, "cvs", batch_size=1, history=2, frame_rate=25)
    data.load(["all"])
    data = pickle.loads(pickle.dumps(data))  # as each of several devices receives it
    first, second = data.frames["all"][12:14]
    assert data.history(first, 2) == [None, None]
    assert data.history(second, 2) == [
        own / f"frames/case 02/frame_{second.number - back:06d}.jpg" for back in (50, 25)
    ]


@pytest.mark.parametrize(
    ("column", "numbers", "times"), [("second", (1, 4), [1, 4]), ("frame", (12, 113), [0.48, 4.52])]
)
def test_video_files_by_second_or_by_frame(tmp_path, column, numbers, times):
    write_clock(tmp_path / "videos/Case 1.mp4", np.arange(150) / 25)
    rows = f"video,{column},c1,c2,c3\ncase 1.mp4,{numbers[0]},0,0,0\nCase 1,{numbers[1]},1,1,1\n"
    (tmp_path / "labels.csv").write_text(rows)
    frames = OwnSet(tmp_path).frames("all", "cvs")
    assert clock_readings(read_image(f.image) for f in frames) == pytest.approx(times, abs=0.2)
    assert len(list(tmp_path.rglob("*"))) == 3
    assert "No problems" in surgsafe("data", "check", tmp_path, "--whole")
    assert "three such videos" in refusal("data", "check", tmp_path)
    (tmp_path / "labels.csv").write_text(rows + "Case 1,200,0,0,0")
    assert "line 4 has no frame" in refusal("data", "check", tmp_path, "--whole")


def test_a_set_without_boxes_says_what_it_can_train(own, tmp_path):
    shutil.rmtree(own / "annotations")
    assert "needs no detector" in Command(own, tmp_path).refusal("experiment=lg_cvs")


def test_a_video_is_known_again_by_frames_that_have_no_label(own):
    def identities():
        data = LabelledData(own, "cvs", batch_size=1)
        data.load(["all"])
        return data.identities("all")

    before = Learned(tuple(video.thinned() for video in identities()))
    rewrite_sheet(own, lambda sheet: sheet.assign(frame=sheet["frame"] + 25))
    assert len(before.among(identities())) == len(NAMES)


def test_a_video_file_gives_the_frames_that_were_not_exported(tmp_path):
    write_clock(tmp_path / "case.mp4", np.arange(100) / 25)
    Image.new("RGB", (32, 32)).save(exported := tmp_path / "case_25.png")
    (tmp_path / "labels.csv").write_text("video,frame,c1,c2,c3\ncase,25,0,0,0\ncase,75,1,1,1\n")
    assert "data.frame_rate=N" in OwnSet(tmp_path).problems[0]
    first, second = OwnSet(tmp_path, frame_rate=25).frames("all", "cvs")
    assert first.image == exported
    assert clock_readings(read_image(second.image)[None]) == pytest.approx([3], abs=0.25)


def test_evaluate_remembers_the_frame_rate_of_the_runs_own_data(own, tmp_path):
    temporal = "experiment=encoder", "fine_tune=false", "temporal=true", "temporal_head.history=1"
    run = Command(own, tmp_path / "runs").train(*temporal, "data.frame_rate=25")
    surgsafe("evaluate", run, "--data", own.rename(tmp_path / "moved"), "--out", tmp_path / "out")
    tables = (pd.read_csv(one / "predictions/test.csv") for one in (run, tmp_path / "out"))
    pd.testing.assert_frame_equal(*tables, atol=1e-5)
