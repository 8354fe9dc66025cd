"""Label sheets as spreadsheets save them."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surgsafe.data.frames.coco import read_coco
from surgsafe.data.frames.label_sheet import read_sheet
from surgsafe.data.surgeries.phases import read_phases
from surgsafe.errors import UserError

HEADER = "video,frame,c1,c2,c3\n"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
names = st.text("aZé7 ,;\"'|=-", min_size=1, max_size=6).filter(lambda name: name == name.strip())
labels = st.tuples(*[st.sampled_from([0, 1, 0.5, 1 / 3, 0.67, 1e-5])] * 3)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("sheet") / "labels.csv"


def read(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    problems = []
    return read_sheet(path, problems), "\n".join(problems)


@seeded
@given(
    rows=st.lists(st.tuples(names, st.integers(0, 10**7), labels), min_size=1, max_size=5),
    order=st.permutations(range(6)),
    separator=st.sampled_from(",;\t"),
    point=st.sampled_from(".,"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    title=st.sampled_from([[], [["Video labels, C1; C2"], []], [["Video"]]]),
    gap=st.sampled_from([[], [[]], [[""] * 6]]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_however_it_is_saved_a_sheet_gives_its_rows(
    path, rows, order, separator, point, ending, case, title, gap, quoting, encoding
):
    table = [[case(heading) for heading in ("video", "frame", "c1", "c2", "c3", "notes")]]
    for video, frame, votes in rows:
        table.append([video, frame, *(str(vote).replace(".", point) for vote in votes), "a, b"])
    writer = csv.writer(
        text := io.StringIO(), delimiter=separator, lineterminator=ending, quoting=quoting
    )
    writer.writerows(title)
    for row in table:
        writer.writerows([[row[column] for column in order], *gap])
    found, problems = read(path, text.getvalue().encode(encoding))
    assert (problems, [(row.video, row.frame, row.votes) for row in found]) == ("", rows)


@seeded
@given(st.binary(max_size=40) | st.text('01.,;"\n\r-e%a\0 ', max_size=40).map(str.encode))
def test_any_sheet_gives_sound_rows_or_a_message(path, body):
    rows, problems = read(path, HEADER.encode() + b"a,5,1,0,1\n" + body)
    assert rows or problems
    assert all(row.video and row.frame >= 0 for row in rows)
    assert all(0 <= vote <= 1 for row in rows for vote in row.votes)


@seeded
@given(
    field=st.sampled_from(["id", "file_name", "image_id", "category_id", "bbox", "segmentation"]),
    value=st.recursive(
        st.none() | st.integers() | st.floats() | st.text("a1", max_size=2),
        lambda inner: (
            st.lists(inner, max_size=4)
            | st.dictionaries(st.sampled_from(["size", "counts"]), inner)
        ),
        max_leaves=6,
    ),
)
def test_any_coco_field_gives_its_object_or_a_message(path, field, value):
    image = {"id": 0, "file_name": "a_1.jpg"}
    annotation = {"image_id": 0, "category_id": 0, "bbox": [1, 2, 3, 4], "segmentation": []}
    (image if field in image else annotation)[field] = value
    categories = [{"id": 0, "name": "Tool"}]
    content = {"images": [image], "annotations": [annotation], "categories": categories}
    path.write_text(json.dumps(content))
    entries = read_coco(path, problems := [])
    assert problems or [one.label for entry in entries for one in entry.instances] == [6]


@seeded
@given(st.lists(st.sampled_from(["25", "9", "\t", ";", "\n", '"', "-", "Preparation", "é"])))
def test_any_phase_file_gives_phases_or_a_message(tmp_path_factory, pieces):
    path = tmp_path_factory.mktemp("phases") / "a-phase.txt"
    path.write_text("Frame\tPhase\n0\tPreparation\n" + "".join(pieces), "utf-8")
    try:
        assert set(read_phases(path).tolist()) == {0}
    except UserError as error:
        assert "a-phase.txt" in str(error)


def test_other_ways_to_give_a_label(path):
    (row,), _ = read(path, "file,C1,c2,Cystic plate\na.jpg,50 %,TRUE,no")
    assert row.votes == (0.5, 1, 0)
    raters = ",".join(f"C{criterion} Rater {rater}" for rater in (1, 2) for criterion in (1, 2, 3))
    (row,), _ = read(path, f"file,{raters}\na.jpg,1,1,0,0,1,0")
    assert row.votes == (0.5, 1, 0)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,,1,0,0", "line 5: frame is empty"),
        (",5,1,0,0", "line 5: video is empty"),
        ("a,1.000,1,0,0", "line 5: frame is '1.000'"),
        ("a,5,1,2,0", "line 5: c2 is '2'"),
        ("a,5,1,-1,0", "line 5: c2 is '-1'"),
        ("a,5,1,nan,0", "line 5: c2 is 'nan'"),
        ("a,5,1,0", "line 5: c3 is empty"),
        ("a,5,1,0,0,1", "line 5 has more cells"),
        ('"a,5,1,0,0', "line 5 opens a quotation"),
    ],
)
def test_a_bad_row_is_named_by_line(path, row, message):
    rows, problems = read(path, f"Title\n{HEADER}a,0,1,1,1\n\n{row}\nb,0,0,0,0\n")
    assert message in problems
    assert rows[0].votes == (1, 1, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((HEADER + "é,0,1,1,1").encode("cp1252"), "CSV UTF-8"),
        ((HEADER + "a,0,1,1,1").encode("utf-16"), "CSV UTF-8"),
        ("video,frame,c1,c2\na,0,1,1", "no column c3"),
        ("frame,c1_rater1,c1_rater2,c2_rater1,c3_rater1\n0,1,1,1,1", "2, 1, 1 raters"),
        ("video,c1,c2,c3\na,0,1,1", "no column frame"),
        ("video,frame,c1,c2,c3,C1\na,0,1,1,1,0", "two columns give c1"),
        ("a,0,1,1,1", "no row of known headings"),
        (HEADER, "no usable row"),
    ],
)
def test_a_bad_sheet_is_named(path, content, message):
    assert message in read(path, content)[1]
