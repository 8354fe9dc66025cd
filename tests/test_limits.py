"""Oversized input is refused from its header or its size, before it is read."""

import os
import struct
import zlib
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from helpers import refusal

from surgsafe import limits
from surgsafe.data.images import instance_masks
from surgsafe.data.integrity import inspect_image
from surgsafe.data.records import Instance
from surgsafe.data.unpack import unpack
from surgsafe.errors import UserError


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [8000, 12_000, 60_000])
def test_an_image_with_too_many_pixels(tmp_path, side):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    with pytest.raises(UserError, match="limit of"):
        inspect_image(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("name", "limit"), [("labels.csv", limits.CSV_BYTES), ("result.json", limits.JSON_BYTES)]
)
def test_a_label_file_with_too_many_bytes(tmp_path, name, limit):
    (tmp_path / name).write_text('{"images": [')
    os.truncate(tmp_path / name, limit + 1)  # which takes no room on disk
    assert f"above the limit of {limit // 10**6} MB" in refusal("data", "check", tmp_path)


def test_an_archive_that_expands_too_far(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SMALL_ARCHIVE_BYTES", 1000)
    with ZipFile(tmp_path / "a.zip", "w", ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(100_000))
    with pytest.raises(UserError, match="above the limit"):
        unpack(tmp_path / "a.zip", tmp_path / "set")
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


@pytest.mark.parametrize("far", [1e9, float("nan")])
def test_a_polygon_far_outside_its_image(far):
    with pytest.raises(ValueError, match="far outside"):
        instance_masks([Instance(1, (0, 0, 4, 4), [[0, 0, 4, 0, 4, far]])], (4, 5))
