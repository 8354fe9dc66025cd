"""However a user names and arranges files, one surgery stays in one split, the one they gave."""

import json

import numpy as np
import pytest
from helpers import refusal, surgsafe
from PIL import Image
from test_cholec80 import clock_readings, write_clock

from surgsafe.data.frames.own import OwnSet
from surgsafe.data.images import read_image
from surgsafe.data.records import SPLITS

CASES = [f"case{n:02}" for n in range(1, 7)]


def write_images(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (32, 32)).save(root / name)


def write_sheet(path, header, rows):
    lines = [f"{row},{n % 2},{n % 2},{n % 2}" for n, row in enumerate(rows)]
    path.write_text("\n".join([f"{header},c1,c2,c3", *lines]))


def write_boxes(root, names):
    write_images(root, names)
    content = {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(names)],
        "annotations": [
            {"image_id": n, "category_id": 0, "bbox": [2, 2, 9, 9]} for n in range(len(names))
        ],
        "categories": [{"id": 0, "name": "tool"}],
    }
    (root / "boxes.json").write_text(json.dumps(content))


def videos_in(source, split):
    return sorted({source.name_of(frame.video) for frame in source.frames(split, "cvs")})


def two_frames_of(cases):
    return [f"{case},{frame}" for case in cases for frame in (0, 1)]


@pytest.mark.parametrize("form", ["sheets", "beside labels.csv", "column", "folder"])
def test_a_test_set_is_kept_however_it_is_declared(tmp_path, form):
    above = {case: "Test set/" * (form == "folder" and case in CASES[:2]) for case in CASES}
    write_images(
        tmp_path, [f"training_data/{above[case]}{case}/{n}.png" for case in CASES for n in (0, 1)]
    )
    if form == "column":
        rows = zip(two_frames_of(CASES), ["test"] * 4 + ["train"] * 8, strict=True)
        write_sheet(tmp_path / "labels.csv", "video,frame,subset", map(",".join, rows))
    elif form == "folder":
        write_sheet(tmp_path / "training_data.csv", "video,frame", two_frames_of(CASES))
    else:
        rest = "train_labels.csv" if form == "sheets" else "labels.csv"
        write_sheet(tmp_path / "hospital_test_v2.csv", "video,frame", two_frames_of(CASES[:2]))
        write_sheet(tmp_path / rest, "video,frame", two_frames_of(CASES[2:]))
    assert videos_in(OwnSet(tmp_path), "test") == CASES[:2]


def test_a_split_that_nothing_names_is_announced(tmp_path, caplog):
    write_images(tmp_path, [f"{case}/{n}.png" for case in CASES for n in (0, 1)])
    write_sheet(tmp_path / "cvs.csv", "video,frame", two_frames_of(CASES))
    (tmp_path / "patients.csv").write_text("id\nC1023\n")
    surgsafe("data", "check", tmp_path, "--whole")
    assert not caplog.text
    surgsafe("data", "check", tmp_path)
    assert "names no test split, so it is given case03" in caplog.text


@pytest.mark.parametrize(
    ("pattern", "is_clear"),
    [
        ("{0}/vlcsnap-2024-03-01-10h2{1}m3{2}s120.png", True),
        ("images/{0}_00-2{1}-3{2}.png", True),
        ("site1/{0}_{1}{2}.png", True),
        ("frames/{0}/{0}_{1}_{2}.png", False),
        ("{0}/view{1}/frame_{2}.png", False),
    ],
)
def test_file_names_do_not_cut_a_surgery_up(tmp_path, pattern, is_clear):
    frames = [(case, minute, second) for case in CASES for minute in (1, 2) for second in (1, 2)]
    write_images(tmp_path, [pattern.format(*frame) for frame in frames])
    write_sheet(tmp_path / "labels.csv", "file", [pattern.format(*frame) for frame in frames])
    if not is_clear:
        assert "which images are of one surgery" in refusal("data", "check", tmp_path)
        rows = [f"{frame[0]},{n},{pattern.format(*frame)}" for n, frame in enumerate(frames)]
        write_sheet(tmp_path / "labels.csv", "video,frame,file", rows)
    source = OwnSet(tmp_path)
    assert (videos_in(source, "all"), source.problems) == (CASES, [])


def test_the_parts_of_a_recording_share_a_split(tmp_path):
    parts = [f"{case}_part{n}" for case in CASES for n in (1, 2)]
    write_images(tmp_path, [f"{part}/{n}.png" for part in parts for n in (0, 1)])
    write_sheet(tmp_path / "labels.csv", "video,frame", two_frames_of(parts))
    assert videos_in(OwnSet(tmp_path), "test") == ["case03_part1", "case03_part2"]


@pytest.mark.parametrize(
    ("folder", "outcome"),
    [
        ("task_case01/images/train", "test"),
        ("Case_1", "test"),
        ("train/extra1", "train"),
        ("case40", "train"),
        ("job_17/images/default", "no row of job_17"),
    ],
)
def test_boxes_under_another_name_follow_their_surgery(tmp_path, folder, outcome):
    write_images(tmp_path, [f"{case}/{n}.png" for case in CASES for n in (0, 1)])
    rows = zip(two_frames_of(CASES), ["test"] * 2 + [""] * 10, strict=True)
    write_sheet(tmp_path / "labels.csv", "video,frame,split", map(",".join, rows))
    write_boxes(tmp_path, [f"{folder}/frame_7.png"])
    source = OwnSet(tmp_path)
    assert (videos_in(source, "test"), source.problems) == (["case01"], [])
    splits = [split for split in SPLITS if source.frames(split, "boxes")]
    if outcome.startswith("no"):
        assert outcome in source.problems[0]
    else:
        assert ("test" in splits) == (outcome == "test")
        assert not any("no row of" in problem for problem in source.problems)


def test_a_video_in_two_spellings_is_one(tmp_path):
    write_clock(tmp_path / "videos/case04.mp4", np.arange(10) / 5)
    write_sheet(tmp_path / "labels.csv", "video,second", two_frames_of(["case04"]))
    write_boxes(tmp_path, ["Case04_7.png"])
    assert "case04 has rows for its video file, and images too" in OwnSet(tmp_path).problems[0]


def test_a_missing_image_is_not_taken_from_another_surgery(tmp_path):
    write_images(tmp_path, ["case01/shot50.png", "case02/shot75.png"])
    write_sheet(tmp_path / "labels.csv", "video,file", ["case02,case02/shot50.png"])
    assert "has no image case02/shot50.png" in OwnSet(tmp_path).problems[0]


def test_the_video_column_names_video_files(tmp_path):
    for case in CASES[:2]:
        write_clock(tmp_path / case / "VID001.mp4", np.arange(10 + int(case[-1])) / 5)
    rows = [f"{case},{case}/VID001.mp4,0" for case in CASES[:2]]
    write_sheet(tmp_path / "labels.csv", "video,file,second", rows)
    source = OwnSet(tmp_path)
    assert (videos_in(source, "all"), source.problems) == (CASES[:2], [])
    parts = [f"one surgery,{case}/VID001.mp4,0" for case in CASES[:2]]
    write_sheet(tmp_path / "labels.csv", "video,file,second", parts)
    assert "NAME_part1" in refusal("data", "check", tmp_path)


@pytest.mark.parametrize(("rate", "times"), [(None, [0.4, 6]), (25, [0.4, 2.4])])
def test_frame_numbers_count_frames_unless_a_rate_is_given(tmp_path, rate, times):
    write_clock(tmp_path / "case.mp4", np.r_[np.arange(50) / 25, 2 + np.arange(20) / 2.5])
    write_sheet(tmp_path / "labels.csv", "video,frame", ["case,10", "case,60"])
    frames = OwnSet(tmp_path, frame_rate=rate).frames("all", "cvs")
    assert clock_readings(read_image(f.image) for f in frames) == pytest.approx(times, abs=0.2)


def test_history_goes_by_seconds_where_rows_give_a_file_and_a_second(tmp_path):
    write_images(tmp_path, [f"case/{25 * second}.png" for second in range(30)])
    write_sheet(tmp_path / "labels.csv", "file,second", ["50.png,2", "675.png,27"])
    source = OwnSet(tmp_path, frame_rate=25)
    last = source.frames("all", "cvs")[-1]
    assert [image.name for image in source.history(last, 2)] == ["625.png", "650.png"]
