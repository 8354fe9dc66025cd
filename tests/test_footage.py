import re
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image
from recordings import damage, record, time_shown

from surgsafe.data.footage import Footage
from surgsafe.errors import UserError

UNEVEN = np.concatenate([np.arange(0, 2, 1 / 50), np.arange(2, 4, 1 / 2), np.arange(4, 6, 1 / 10)])
CONTAINERS = ["a.mp4", "a.mov", "a.mkv", "a.avi", "a.ts"]


def read(path):
    footage = Footage(path)
    return [None if picture is None else time_shown(picture) for picture in footage], footage.faults


@pytest.mark.parametrize(
    ("name", "how"),
    [
        *((name, {}) for name in CONTAINERS),
        ("a.avi", {"codec": "mpeg4"}),
        ("a.ts", {"codec": "mpeg2video"}),
        ("a.mp4", {"rate": 1}),
        ("a.mp4", {"rate": 60}),
        ("a.mp4", {"times": UNEVEN}),
        ("a.mkv", {"times": UNEVEN}),
        ("a.ts", {"start": 5000.3}),
        ("a.mkv", {"start": 7.7}),
        ("a.mp4", {"start": 7.7}),
        ("a.mkv", {"options": {"live": "1"}}),  # with neither length nor frame count
        ("a.mp4", {"options": {"movflags": "frag_keyframe+empty_moov"}}),
        *(("a.mov", {"rotation": degrees}) for degrees in (90, 180, 270)),
        ("a.mp4", {"size": (1080, 1920), "rate": 2}),
        ("a.mp4", {"size": (120, 160)}),
        ("a.mkv", {"sound": True}),
        ("a.ts", {"sound": True}),
        ("Müller: <b>x & y.mp4", {}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_same_footage_gives_the_same_seconds(tmp_path, name, how):
    assert read(record(tmp_path / name, **how)) == ([0, 1, 2, 3, 4, 5], [])


def test_no_second_shows_a_later_picture(tmp_path):
    times, faults = read(record(tmp_path / "a.mp4", rate=Fraction(73, 10)))
    assert (times, faults) == ([0, 0.75, 1.75, 2.75, 3.75, 4.75], [])


def test_a_picture_that_is_held_counts_for_three_seconds(tmp_path):
    times = np.delete(np.arange(200), slice(26, 175)) / 25
    assert read(record(tmp_path / "a.mp4", times=times)) == ([0, 1, 1, 1, 1, None, None, 7], [])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_frame_every_three_seconds_is_no_damage(tmp_path, name):
    times, faults = read(record(tmp_path / name, times=[0, 3, 6, 9, 12]))
    assert times[:12] == [0, 0, 0, 3, 3, 3, 6, 6, 6, 9, 9, 9] and not faults


def test_one_wrong_timestamp_moves_no_other_frame(tmp_path):
    content = bytearray(record(tmp_path / "a.ts").read_bytes())
    headers = [match.start() for match in re.finditer(b"\0\0\1\xe0", content)]
    content[headers[60] + 9] ^= 0b10  # over three hours
    (tmp_path / "a.ts").write_bytes(content)
    assert read(tmp_path / "a.ts") == ([0, 1, 2, 3, 4, 5], [])


@pytest.mark.parametrize(
    ("name", "codec"), [*((name, "libx264") for name in CONTAINERS), ("a.avi", "mpeg4")]
)
def test_after_damage_pictures_keep_their_true_second(tmp_path, name, codec):
    path = record(tmp_path / name, seconds=20, codec=codec)
    damage(path, 5.4, 8.4)
    times, faults = read(path)
    assert len(times) == 20 and not faults
    assert all(time in (second, None) for second, time in enumerate(times))
    assert (
        times[:6] == list(range(6))
        and times[6:9] == [None] * 3
        and times[14:] == list(range(14, 20))
    )


def test_a_damaged_opening_shifts_nothing(tmp_path):
    path = record(tmp_path / "a.mp4")
    damage(path, 0, 2.4)
    assert read(path)[0] == [None, None, None, 3, 4, 5]


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_truncated_file_gives_what_it_has_and_says_so(tmp_path, name):
    options = {"movflags": "faststart"} if name in ("a.mp4", "a.mov") else None
    whole = record(tmp_path / name, seconds=20, options=options).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 3 // 5 + 7])
    times, faults = read(tmp_path / name)
    assert 7 < len(times) < 14 and times == list(range(len(times)))
    assert len(faults) == 1 and "cut short" in faults[0]


def joined(folder, first, second):
    parts = [record(folder / "part.ts", seconds=3, **how).read_bytes() for how in (first, second)]
    (folder / "joined.ts").write_bytes(b"".join(parts))
    return folder / "joined.ts"


@pytest.mark.parametrize("start", [0, 36_000])
def test_joined_parts_follow_one_another(tmp_path, start):
    times, faults = read(joined(tmp_path, {"start": start}, {}))
    assert times == [0, 1, 2, 0, 1, 2] and "start again at 0:0" in faults[0]


def test_a_joined_part_that_cannot_follow_is_reported(tmp_path):
    other = {"mpegts_start_pid": "300", "mpegts_pmt_start_pid": "299", "muxrate": "400000"}
    times, faults = read(joined(tmp_path, {}, {"options": other}))
    assert times == [0, 1, 2] and "give them singly" in faults[0]


def test_a_stream_without_key_frames_recovers_from_damage(tmp_path):
    path = record(tmp_path / "a.ts", seconds=10, encoding={"intra-refresh": "1"})
    damage(path, 2.2, 2.8)
    times, faults = read(path)
    assert (times[:2] + times[7:], faults) == ([0, 1, 7, 8, 9], [])


def test_a_stream_that_was_cut_between_key_frames_keeps_its_seconds(tmp_path):
    path = record(tmp_path / "a.ts", seconds=8, encoding={"g": "100"})
    with av.open(str(path)) as container:
        cut = [packet.pos for packet in container.demux(video=0)][25]
    path.write_bytes(path.read_bytes()[cut:])
    times, _ = read(path)
    assert times[:2] == [None, None] and times[4:6] == pytest.approx([5, 6], abs=0.25)


def test_what_is_no_video_is_refused(tmp_path):
    real = record(tmp_path / "real.ts", seconds=1)
    Image.new("RGB", (64, 64)).save(tmp_path / "photo.mp4", "JPEG")
    (tmp_path / "notes.mp4").write_text("The patient did well.\n" * 500)
    (tmp_path / "empty.mkv").touch()
    (tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile {real.name}\n")
    for name in ("photo.mp4", "notes.mp4", "empty.mkv", "list.mp4"):
        with pytest.raises(UserError, match=f"{name} cannot be decoded"):
            read(tmp_path / name)
