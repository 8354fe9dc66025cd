from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import refusal, surgsafe
from PIL import Image
from recordings import damage, picture_at, record

from surgsafe import load
from surgsafe.data.video import each_second
from surgsafe.inference.case import MOST_MOMENTS, Models, Second, summarise
from surgsafe.inference.results import CVSResult
from surgsafe.reports.case_report import write_report

CVS, RSD = ["c1", "c2", "c3"], ["rsd_min", "rsd_low", "rsd_high"]


@pytest.fixture
def both(lg_cvs_run, rsd_run):
    return "--model", lg_cvs_run, "--model", rsd_run


def timeline_of(video, *models):
    out = video.with_name(f"{video.name}.out")
    assert surgsafe("predict", video, *models, "--out", out).strip() == str(out / "report.html")
    return pd.read_csv(out / "timeline.csv")


def test_the_timeline_holds_what_python_predicts(tmp_path, lg_cvs_run, rsd_run, both):
    video = record(tmp_path / "a.mp4", seconds=11, black=[3, 4])
    timeline, frames = timeline_of(video, *both, "--annotated-video"), list(each_second(video, 11))
    assert list(timeline) == ["second", *CVS, *RSD] and list(timeline["second"]) == list(range(11))
    assert (
        list(timeline.index[timeline["c1"].isna()]) == [3, 4] and timeline[RSD].notna().all().all()
    )
    np.testing.assert_allclose(timeline[CVS], load(lg_cvs_run).predict(frames)[0], atol=1e-5)
    np.testing.assert_allclose(timeline[RSD].T, load(rsd_run).predict(frames), atol=1e-4)
    with av.open(tmp_path / "a.mp4.out/annotated.mp4") as film:
        assert [frame.time for frame in film.decode(video=0)] == list(range(11))


def test_cutting_a_video_short_changes_no_earlier_estimate(tmp_path, rsd_run):
    whole = record(tmp_path / "whole.ts", seconds=30)
    (tmp_path / "cut.ts").write_bytes(whole.read_bytes()[: whole.stat().st_size * 2 // 5])
    long, short = (
        timeline_of(tmp_path / name, "--model", rsd_run) for name in ("whole.ts", "cut.ts")
    )
    assert list(short) == ["second", *RSD] and 9 < len(short) < 15 and long["rsd_min"].nunique() > 9
    np.testing.assert_allclose(short, long[: len(short)], atol=2e-5)


def test_a_gap_gets_no_claim_and_is_reported(tmp_path, both, caplog):
    video = record(tmp_path / "a.mp4", seconds=12)
    sound = timeline_of(record(tmp_path / "sound.mp4", seconds=12), *both)
    damage(video, 4.4, 6.4)
    timeline = timeline_of(video, *both)
    assert timeline[CVS][5:7].isna().all().all() and timeline[RSD].notna().all().all()
    pd.testing.assert_frame_equal(timeline[CVS][7:], sound[CVS][7:])
    assert "no picture from 0:05 to 0:07" in (tmp_path / "a.mp4.out/report.html").read_text()
    assert "no picture from 0:05 to 0:07" in caplog.text


def test_a_folder_goes_on_past_what_is_no_video(tmp_path, both):
    folder, out = tmp_path / "in", tmp_path / "in/results"
    for new in (folder, elsewhere := tmp_path / "elsewhere"):
        new.mkdir()
    (folder / "ward é").symlink_to(elsewhere)
    (folder / "a.mp4").write_text("no video")
    (folder / "._b.mp4").write_text("a Mac's litter")
    record(folder / "=SUM(1), <i>b.MKV", seconds=2)
    Image.fromarray(picture_at(0, (90, 160))).save(folder / "ward é/c.png")
    for _ in range(2):  # the second time, its own results lie in the folder too
        message = refusal("predict", folder, *both, "--out", out, "--annotated-video")
        assert "a.mp4 cannot be decoded" in message
        summary = pd.read_csv(out / "summary.csv")
        assert list(summary["file"]) == ["'=SUM(1), <i>b.MKV", "a.mp4", "ward é/c.png"]
    assert list(summary["seconds"].dropna()) == [2, 1]
    still = pd.read_csv(out / "ward é/c.png/timeline.csv")
    assert list(still) == ["second", *CVS] and still["c2"][0] == summary["c2_highest"][2]


def test_a_users_files_are_never_overwritten(tmp_path, rsd_run):
    first, second = (record(tmp_path / name, seconds=2) for name in ("a.mp4", "b.mp4"))
    options, timeline = ("--model", rsd_run, "--out", tmp_path), tmp_path / "timeline.csv"
    timeline.write_text("my notes")
    assert "timeline.csv exists" in refusal("predict", first, *options)
    assert timeline.read_text() == "my notes" and not (tmp_path / "report.html").exists()
    timeline.unlink()
    surgsafe("predict", first, *options)
    surgsafe("predict", first, *options)
    assert "timeline.csv exists" in refusal("predict", second, *options)
    timeline.write_text(timeline.read_text() + "my remark")
    assert "timeline.csv exists" in refusal("predict", first, *options)
    assert timeline.read_text().endswith("my remark")


def test_a_blank_recording_is_not_called_a_failure(tmp_path, lg_cvs_run):
    timeline_of(record(tmp_path / "a.mp4", black=range(6)), "--model", lg_cvs_run)
    page = (tmp_path / "a.mp4.out/report.html").read_text()
    assert "Nothing could be judged" in page and "Not sustained" not in page
    assert "trained on generated cartoons" in page


def test_refusals(tmp_path, smoke, rsd_run):
    Image.new("RGB", (64, 64)).save(image := tmp_path / "a.jpg")
    for source, model, message in [
        (image, rsd_run, "needs a video"),
        (image, smoke.train("experiment=detector"), "predicts neither"),
        (image, tmp_path, "not a finished run"),
        (tmp_path / "absent.mp4", rsd_run, "There is no"),
        (rsd_run, rsd_run, "holds no video"),
    ]:
        assert message in refusal("predict", source, "--model", model, "--out", tmp_path / "out")


def invented(model, probabilities):
    """A case in which the model said this."""
    frame = torch.from_numpy(picture_at(0, (90, 160))).permute(2, 0, 1)
    seconds = (
        Second(n, frame, True, CVSResult(own, own >= model.thresholds, None, None), None)
        for n, own in enumerate(probabilities[:, None])
    )
    return summarise(Path("a.mp4"), Models(model, None), seconds, [])


def test_sustained_means_five_seconds_in_a_row(lg_cvs_run):
    met = torch.zeros(30, 3)
    met[[0, 1, 2, 3, 5, 6], 0], met[10:25, 0], met[8:13, 1], met[14:, 1], met[:, 2] = 1, 1, 1, 1, 1
    assert invented(load(lg_cvs_run), met).first_sustained == [10, 8, 0, 14]
    met[:, 1] = torch.arange(30) % 5 > 0
    assert invented(load(lg_cvs_run), met).first_sustained == [10, None, 0, None]


def test_three_hours_keep_few_frames_and_give_a_small_page(tmp_path, lg_cvs_run):
    probabilities = torch.rand(3 * 3600, 3) * 0.99
    probabilities[:, 0], probabilities[3608:3614, 0] = 0, 1
    probabilities[7777] = 1
    case = invented(load(lg_cvs_run), probabilities)
    kept = [moment.second for moment in case.moments]
    assert MOST_MOMENTS / 2 <= len(kept) <= MOST_MOMENTS and 7777 in kept
    assert np.diff(kept).max() < 3 * 3600 / 8
    write_report(case, [], tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 300_000
    assert 'class="met" d="M3600 0h15v100H3600Z"' in (tmp_path / "report.html").read_text()
