"""The seconds before a labelled frame."""

import pytest
from PIL import Image

from surgsafe.data.frames.module import LabelledData
from surgsafe.errors import UserError


def loaded(root, history):
    data = LabelledData(root, "cvs", batch_size=1, history=history)
    return data, data.load(["val"])


def test_history_is_the_same_videos_last_seconds_oldest_first(download):
    (download / "val/6_15075.jpg").unlink()
    data, _ = loaded(download, history=7)
    first, second = [frame for frame in data.frames["val"] if frame.video == 6][:2]
    assert (first.number, second.number) == (15000, 15125)
    assert (download / "val/5_14975.jpg").exists()  # of the video before
    assert data.history(first, 3) == [None] * 3
    assert [path and path.stem for path in data.history(second, 6)] == [
        *(None, "6_15000", "6_15025", "6_15050", None, "6_15100")
    ]
    with pytest.raises(UserError, match=r"data\.history"):
        data.history(second, 8)


def test_only_the_seconds_that_are_read_count_in_the_fingerprint(download):
    before = [loaded(download, history)[1] for history in (0, 1, 2)]
    Image.new("RGB", (171, 96), "red").save(download / "val/6_15075.jpg")
    after = [loaded(download, history)[1] for history in (0, 1, 2)]
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, True, False]
