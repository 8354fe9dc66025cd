"""The four layouts of surgery videos, sampling by timestamp, and the cache."""

import os
import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from helpers import refusal, surgsafe
from PIL import Image

from surgsafe.data.surgeries import recordings
from surgsafe.data.surgeries.cholec80 import Cholec80
from surgsafe.data.surgeries.module import ClipData
from surgsafe.data.surgeries.phases import read_phases
from surgsafe.data.video import count_seconds, each_second
from surgsafe.errors import UserError


def write_clock(path, times, codec="libx264"):
    """A video whose brightness is ten times the seconds since its first frame, plus twenty."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=round(1 / (times[-1] - times[-2])))
        stream.codec_context.width = stream.codec_context.height = 64
        if path.suffix != ".avi":
            stream.codec_context.time_base = Fraction(1, 1000)
        for time in times:
            grey = np.full((64, 64, 3), 20 + round(10 * (time - times[0])), np.uint8)
            frame = av.VideoFrame.from_ndarray(grey, format="rgb24")
            frame.pts, frame.time_base = round(1000 * time), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_phases(root, name, seconds, extra_rows=1):
    (root / "phase_annotations").mkdir(exist_ok=True)
    rows = [
        f"{frame}\t{'Preparation' if frame < 50 else 'ClippingCutting'}\n"
        for frame in range(25 * seconds + extra_rows)
    ]
    path = root / "phase_annotations" / f"{name}-phase.txt"
    path.write_text("Frame\tPhase\n" + "".join(rows))
    return path


def write_frames(root, name, seconds, rate):
    (root / "frames" / name).mkdir(parents=True)
    for frame in range(seconds * rate):
        grey = Image.new("L", (16, 16), 20 + round(10 * frame / rate))
        grey.save(root / "frames" / name / f"{name}_{frame + 1:06d}.png")


def clock_readings(pictures):
    return [(picture.float().mean().item() - 20) / 10 for picture in pictures]


@pytest.mark.parametrize(
    ("name", "times", "expected"),
    [
        ("official.mp4", np.arange(151) / 25, [0, 1, 2, 3, 4, 5]),
        ("ntsc.mov", np.arange(180) / 29.97, [0, 1, 2, 3, 4, 5]),
        ("late_start.ts", 7.3 + np.arange(150) / 25, [0, 1, 2, 3, 4, 5]),
        ("plain.avi", np.arange(150) / 25, [0, 1, 2, 3, 4, 5]),
        ("variable.mkv", [0, 0.5, 2.5, 2.6, 4.9, 5], [0, 0.5, 0.5, 2.6, 2.6]),
    ],
)
def test_sampling_goes_by_timestamp_and_never_looks_ahead(tmp_path, name, times, expected):
    write_clock(tmp_path / name, times, "mpeg4" if name.endswith("avi") else "libx264")
    pictures = each_second(tmp_path / name, count_seconds(tmp_path / name))
    assert clock_readings(pictures) == pytest.approx(expected, abs=0.25)


@pytest.mark.parametrize("layout", ["official", "frames at 1", "frames at 25"])
def test_each_layout_gives_the_same_seconds_and_phases(tmp_path, layout):
    for name, seconds in (("video01", 4), ("video02", 5), ("video03", 6)):
        write_phases(tmp_path, name, seconds, extra_rows=1 + (name == "video03"))
        if layout == "official":
            write_clock(tmp_path / "videos" / f"{name}.mp4", np.arange(25 * seconds - 1) / 25)
            (tmp_path / "videos" / f"{name}-timestamp.txt").touch()
            (tmp_path / "videos" / f"._{name}.mp4").touch()
        else:
            write_frames(tmp_path, name, seconds, int(layout.split()[-1]))
    data = ClipData(tmp_path, batch_size=4, size=(32, 32))
    data.load(["train", "val", "test"])
    first, second = data.scoring_loader("test")
    assert (first.name, first.is_first, second.is_first) == ("video03", True, False)
    assert clock_readings([*first.inputs, *second.inputs]) == pytest.approx(range(6), abs=0.25)
    assert torch.cat([first.phases, second.phases]).tolist() == [0, 0, 2, 2, 2, 2]


def test_unlabelled_frames_need_their_rate(tmp_path):
    for name, seconds in (("a", 2), ("b", 3), ("c", 4)):
        write_frames(tmp_path, name, seconds, rate=5)
    assert "data.frame_rate=N" in refusal("data", "check", tmp_path)
    assert "b lasts 3 s" in refusal("data", "check", tmp_path, "--frame-rate", 5)


@pytest.mark.parametrize("folder", ["..", ".", "videos"])
def test_check_counts_from_any_folder_that_users_give(surgeries, folder):
    rows = surgsafe("data", "check", surgeries / folder).splitlines()
    assert ["with", "phases", "3", "1", "1"] in [row.split() for row in rows]


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        ([61, 62, 63], "only a part"),
        ([51, 52, 61, 62], "only a part"),
        ([1, 51, 61, 81], "video81"),
        ([0, 1, 51, 61], "video00"),
    ],
)
def test_the_official_split_is_never_changed_in_silence(tmp_path, numbers, message):
    for number in numbers:
        write_frames(tmp_path, f"video{number:02d}", 1, rate=1)
        write_phases(tmp_path, f"video{number:02d}", 1)
    assert message in refusal("data", "check", tmp_path)


def test_parts_joined_byte_by_byte_are_refused(tmp_path):
    write_clock(tmp_path / "part.ts", np.arange(150) / 25)
    (tmp_path / "joined.ts").write_bytes(2 * (tmp_path / "part.ts").read_bytes())
    with pytest.raises(UserError, match="jump back after 6 s"):
        count_seconds(tmp_path / "joined.ts")


def test_sound_that_outlasts_the_picture_is_no_fault(tmp_path):
    write_clock(tmp_path / "silent.mkv", np.arange(100) / 25)
    with av.open(tmp_path / "silent.mkv") as source, av.open(tmp_path / "both.mkv", "w") as both:
        picture = both.add_stream_from_template(source.streams.video[0])
        sound = both.add_stream("pcm_s16le", rate=8000, layout="mono")
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = picture
            both.mux(packet)
        hush = av.AudioFrame.from_ndarray(np.zeros((1, 64000), np.int16), "s16", "mono")
        hush.sample_rate, hush.pts = 8000, 0
        both.mux(sound.encode(hush))
    assert count_seconds(tmp_path / "both.mkv") == 4


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ([1, 2, 50, 51, 61, 80], [[1, 2, 50], [51], [61, 80]]),
        (range(1, 9), [[1, 2, 3, 4, 5], [6], [7, 8]]),
    ],
)
def test_splits_are_official_or_else_in_the_official_shares(tmp_path, numbers, expected):
    for position, number in enumerate(numbers, start=1):
        write_frames(tmp_path, f"video{number:02d}", position, rate=1)
    splits = Cholec80(tmp_path, frame_rate=1).recordings.values()
    assert [[int(one.name[-2:]) for one in split] for split in splits] == expected


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "Video 1, phases\n\n" + text.replace("\t", ";").upper() + ";\n\n",
        lambda text: text.replace("\t", ',"').replace("\n", '"\n'),
        lambda text: "\n".join(text.splitlines()[1::25]),
    ],
    ids=["windows", "spreadsheet", "quoted", "one row a second"],
)
def test_phase_files_as_people_save_them(tmp_path, resave):
    path = write_phases(tmp_path, "video01", 4)
    path.write_bytes(resave(path.read_text()).encode())
    assert read_phases(path).tolist() == [0, 0, 2, 2]


def test_check_lists_every_problem_at_once(videos):
    (videos / "videos/video01.mp4").write_text("no video")
    labels = videos / "phase_annotations/video02-phase.txt"
    labels.write_text("".join(labels.read_text().splitlines(keepends=True)[:-50]))
    labels = videos / "phase_annotations/video03-phase.txt"
    labels.write_text(labels.read_text().replace("\n7\tPreparation", "\n7\t0"))
    shutil.copy(videos / "videos/video04.mp4", videos / "videos/video06.mp4")
    message = refusal("data", "check", videos)
    for problem in (
        "video01.mp4 cannot be decoded",
        "video02.mp4 lasts",
        "line 9: unknown phase '0'",
        "video04 and video06 are the same video",
    ):
        assert problem in message


@pytest.mark.parametrize("name", ["cut.mkv", "cut.avi"])
def test_a_truncated_video_is_refused_even_without_labels(tmp_path, name):
    write_clock(tmp_path / name, np.arange(500) / 25, "mpeg4")
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(UserError, match=r"ends after \d+ s of 20 s"):
        count_seconds(tmp_path / name)


def test_too_few_videos(videos):
    for number in (1, 2, 3):
        (videos / f"videos/video0{number}.mp4").unlink()
    assert "holds 2 videos, too few" in refusal("data", "check", videos)


def test_the_cache_decodes_once_survives_interruption_and_is_never_stale(tmp_path, monkeypatch):
    monkeypatch.setenv("SURGSAFE_CACHE", str(tmp_path / "cache"))
    for seconds in (3, 4, 5):
        write_clock(tmp_path / f"{seconds}.mp4", np.arange(25 * seconds) / 25)
    decoded = []

    def counting(path, seconds):
        decoded.append(path.stem)
        for second, picture in enumerate(each_second(path, seconds)):
            if decoded == ["3", "4"] and second == 2:
                raise KeyboardInterrupt
            yield picture

    def test_readings():
        data = ClipData(tmp_path, batch_size=99, size=(32, 32))
        data.load(["train", "val", "test"])
        return clock_readings(next(iter(data.scoring_loader("test"))).inputs)

    monkeypatch.setattr(recordings, "each_second", counting)
    with pytest.raises(KeyboardInterrupt):
        test_readings()
    assert test_readings() == test_readings() == pytest.approx(range(5), abs=0.25)
    assert decoded == ["3", "4", "4", "5"]

    before = (tmp_path / "5.mp4").stat()
    write_clock(tmp_path / "5.mp4", [0, 4.5, 4.6])
    os.utime(tmp_path / "5.mp4", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert test_readings() == pytest.approx([0] * 5, abs=0.25)


def test_training_clips_keep_a_videos_order_and_cover_every_start(surgeries):
    data = ClipData(surgeries, batch_size=8, size=(32, 32), stride=4)
    data.load(["train"])
    starts = set()
    for data.seed in range(20):
        last = None
        for clip in data.train_dataloader():
            assert set(clip.seconds.diff().tolist()) <= {4}
            if clip.is_first:
                starts.add(clip.seconds[0].item() % 4)
            else:
                assert (clip.name, clip.seconds[0]) == (last.name, last.seconds[-1] + 4)
            last = clip
    assert starts == {0, 1, 2, 3}


def test_a_real_clip(samples):
    path = samples / "clips/clip-a.mp4"
    pictures = list(each_second(path, count_seconds(path)))
    with av.open(str(path)) as container:
        frame_125 = next(f for n, f in enumerate(container.decode(video=0)) if n == 125)
    assert len(pictures) == 32
    assert (pictures[5].permute(1, 2, 0).numpy() == frame_125.to_ndarray(format="rgb24")).all()
