import numpy as np
from helpers import refusal, surgsafe

from surgsafe.data.frames.endoscapes import Endoscapes
from surgsafe.data.images import read_image, read_semantic
from surgsafe.data.phantom.scene import Patient
from surgsafe.structures import CLASSES


def test_it_has_the_gaps_of_the_real_set(phantom):
    source = Endoscapes(phantom)
    keyframes = source.frames("train", "cvs")
    assert len(source.images["train"]) == 5 * len(keyframes)
    assert len(keyframes) == 6 * sum(frame.instances is not None for frame in keyframes)
    assert {frame.video for frame in source.frames("train", "masks")} == {1, 3}
    assert any(read_image(path).max() == 0 for path in source.images["train"].values())


def test_folds_hold_a_share_of_the_training_videos(phantom):
    assert {frame.video for frame in Endoscapes(phantom, "25/train_1").frames("train", "cvs")} == {
        2
    }


def test_labels_follow_from_the_masks_on_disk(phantom):
    source = Endoscapes(phantom)
    votes = {(f.video, f.number): f.votes for f in source.frames("train", "cvs")}
    for frame in source.frames("train", "masks"):
        semantic = read_semantic(frame.semantic)
        seen = {name: (semantic == n).float().mean() >= 0.005 for n, name in enumerate(CLASSES)}
        expected = [
            seen["cystic_duct"] and seen["cystic_artery"],
            seen["calot_triangle"],
            seen["cystic_plate"],
        ]
        assert [vote >= 0.5 for vote in votes[frame.video, frame.number]] == expected


def test_dissection_exposes_the_structures():
    rng = np.random.default_rng(0)
    patient = Patient.random(rng)
    assert patient.draw(0, (96, 171), rng).votes() == [0, 0, 0]
    assert np.mean([patient.draw(1, (96, 171), rng).votes() for _ in range(10)]) > 0.8


def test_a_seed_gives_the_same_files(phantom, tmp_path):
    surgsafe("data", "phantom", tmp_path, "--videos", 8, "--seconds", 60, "--height", 96)
    for name in ("val/annotation_ds_coco.json", "test/8_15000.jpg"):
        assert (tmp_path / name).read_bytes() == (phantom / name).read_bytes()


def test_it_overwrites_nothing(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "not an empty folder" in refusal("data", "phantom", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
