"""The cache of detections: never wrong, never larger than allowed, and never in the way."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from helpers import Command, assert_same_weights, random_detections, surgsafe

from surgsafe.data import shelf as shelves
from surgsafe.data.cache import PARTS, cache_folder
from surgsafe.data.shelf import Shelf, bytes_in
from surgsafe.detectors.rcnn import RCNN
from surgsafe.runs.folder import RunFolder
from surgsafe.runs.shared_detections import SharedDetections, share_detections


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch, lg_cvs_run):
    monkeypatch.setenv("SURGSAFE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(shelves, "RESERVE", 0)


@pytest.fixture
def detected(monkeypatch):
    """The number of frames in each pass of a detector."""
    counts, forward = [], RCNN.forward
    monkeypatch.setattr(RCNN, "forward", lambda d, x: counts.append(len(x)) or forward(d, x))
    return counts


def test_a_second_method_detects_nothing_and_results_stay_to_the_bit(
    smoke, lg_cvs_run, tmp_path, detected
):
    detector = smoke.train("experiment=detector")
    shutil.copytree(detector, tmp_path / "runs" / detector.name)
    command = Command(smoke.root, tmp_path / "runs")
    command.train("experiment=layout_cvs")
    assert detected
    detected.clear()
    shared = command.train("experiment=lg_cvs")
    assert set(detected) <= {9}  # but for the frames of its illustration
    assert_same_weights(shared, lg_cvs_run)
    assert shared.joinpath("metrics.json").read_text() == (lg_cvs_run / "metrics.json").read_text()


def test_other_pixels_weights_settings_or_precision_are_detected_anew(smoke, lg_cvs_run, detected):
    model, images = RunFolder(lg_cvs_run).load_task().model, torch.zeros(1, 3, 64, 112).byte()
    spec = smoke.plan("experiment=lg_cvs").spec

    def is_detected(spec=spec, gigabytes=1):
        model.frozen.recall, before = None, len(detected)
        share_detections(model, spec, gigabytes)
        model.frozen(images)
        return len(detected) > before

    assert [is_detected(), is_detected(), is_detected(gigabytes=0)] == [True, False, True]
    assert not is_detected(smoke.plan("experiment=deep_cvs", "stage2.lr=0.1").spec)
    assert is_detected(smoke.plan("experiment=lg_cvs", "detector.nms_iou=0.9").spec)
    with torch.autocast("cpu"):
        assert is_detected()
    images[0, 2, 63, 111] = 1
    assert is_detected()
    list(model.frozen.parameters())[-1].data[0] += 1e-3
    assert [is_detected(), is_detected()] == [True, False]


def test_every_field_comes_back_and_no_random_number_is_used_up(tmp_path):
    found = random_detections([16, 0])._replace(
        masks=torch.rand(2, 16, 28, 28).mT,
        semantic=torch.randint(7, (2, 8, 8)).byte(),
        origins={"queries": torch.arange(32).view(2, 16)},
    )
    recall, images = SharedDetections(Shelf(tmp_path / "one", 10**6)), torch.zeros(2, 3, 8, 8)
    state = torch.get_rng_state()
    for detect in (lambda _: (torch.rand(1), found)[1], None):
        torch.testing.assert_close(recall(images, detect), found, atol=0, rtol=0)
        assert torch.equal(torch.get_rng_state(), state)


def test_using_a_finished_run_writes_nothing(smoke, lg_cvs_run, tmp_path):
    surgsafe("evaluate", lg_cvs_run, "--data", smoke.root, "--out", tmp_path / "out")
    assert not (cache_folder() / "detections").exists()


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b"", lambda b: b[:50] + b"x" + b[51:]]
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(tmp_path, damage):
    shelf, content = Shelf(tmp_path / "one", 10**6), bytes(range(256))
    shelf.put("key", content)
    (entry,) = shelf.folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert shelf.get("key") is None
    shelf.put("key", content)
    assert shelf.get("key") == content


def fill(shelf, entries):
    for key in range(entries):
        shelf.put(str(key), os.urandom(1000))


def test_the_least_recently_used_shelf_makes_way(tmp_path):
    old, unused, new = (Shelf(tmp_path / name, 10_500) for name in ("old", "unused", "new"))
    for moment, shelf in enumerate((old, unused)):
        fill(shelf, 4)
        os.utime(shelf.folder, (moment, moment))
    assert old.get("0")
    fill(new, 4)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new", "old"]
    assert all(shelf.get(str(key)) for shelf in (old, new) for key in range(4))


def test_a_shelf_too_large_for_the_cache_keeps_its_first_entries(tmp_path, caplog):
    shelf = Shelf(tmp_path / "one", 10_500)
    fill(shelf, 30)
    assert [key for key in range(30) if shelf.get(str(key))] == list(range(10))
    assert bytes_in(tmp_path) <= 10_500
    assert caplog.text.count("stores no more") == 1


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, caplog, monkeypatch):
    (tmp_path / "file").touch()
    blocked, crowded = (Shelf(tmp_path / name / "one", 10**6) for name in ("file", "folder"))
    fill(blocked, 2)
    monkeypatch.setattr(shelves, "RESERVE", shutil.disk_usage(tmp_path).total)
    fill(crowded, 2)
    assert blocked.get("0") is crowded.get("0") is None
    assert caplog.text.count("stores no more") == 2


def test_writers_that_race_and_evict_each_other_never_read_a_wrong_entry(tmp_path, monkeypatch):
    monkeypatch.setattr(shelves, "INSTALMENT", 2000)
    contents = {str(key): os.urandom(1000) for key in range(40)}

    def work(worker):
        shelf, hits = Shelf(tmp_path / str(worker % 3), 60_000), 0
        for key, content in [*contents.items()] * 3:
            if (stored := shelf.get(key)) is None:
                shelf.put(key, content)
            assert stored in (None, content)
            hits += stored == content
        return hits

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(work, range(6))) > 0
    assert bytes_in(tmp_path) <= 60_000 + 6 * 2000


def test_the_command_shows_and_clears_the_cache_and_nothing_else():
    ours, theirs = cache_folder() / "frames" / "a.npy", cache_folder() / "notes" / "mine.txt"
    for path in (ours, theirs):
        path.parent.mkdir(parents=True)
        path.write_bytes(bytes(1_500_000))
    assert "v1/frames 1.5" in " ".join(surgsafe("cache").split())
    assert ours.exists()
    surgsafe("cache", "--clear")
    assert (ours.exists(), theirs.exists()) == (False, True)


def test_the_command_knows_every_part_that_the_library_writes():
    source = "".join(path.read_text() for path in Path(shelves.__file__).parents[1].rglob("*.py"))
    assert set(re.findall(r'cache_folder\(\) / "(\w+)"', source)) == set(PARTS)
