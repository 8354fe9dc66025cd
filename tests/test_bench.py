"""The benchmark's arithmetic and inputs. No test here depends on how long anything takes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from bench.inputs import Inputs
from bench.report import TABLE_3, in_sweep, markdown, table_3_hours
from bench.rows import FRAME_ROWS, WAITS
from bench.timing import Measurement
from surgsafe.data.census import take_census
from surgsafe.data.video import count_seconds, each_second


def test_a_run_in_a_sweep_pays_a_sixth_of_the_detections():
    assert in_sweep(Measurement([9, 8, 50], cached_seconds=[2, 3, 4])) == [3, 4, 5]
    assert in_sweep(Measurement([9, 8])) == [9, 8]


def test_the_table_gives_the_shared_cost_and_the_cost_alone_in_i():
    one = Measurement([8, 9, 10], [2, 3, 4], {"nodes": 16}, peak_gib=1.5, unit_seconds=0.5)
    text = markdown({"lg_cvs": {"paper": one}}, on_gpu=False)
    cells = [cell.strip() for cell in text.splitlines()[2].split("|")]
    assert cells[1:5] == ["LG-CVS training without", "8.0 (6.0-10.0)", "18.0 (16.0-20.0)", "7.5"]
    assert "1/6 of the detections" in text


def test_a_gpus_table_gives_frames_a_second_and_the_hours_of_table_3():
    facts = {"nodes": 16, "gpu_utilisation": 0.9, "gpu_peak_gib": 7}
    results = {name: {"paper": Measurement([0.01], [], facts, 1, 1)} for name in FRAME_ROWS}
    frames = 3 * 20 * (1212 + 343 + 18 * (6960 + 2331))
    assert TABLE_3.keys() == FRAME_ROWS.keys()
    assert table_3_hours(results, "paper") == pytest.approx(frames / 100 / 3600)
    text = markdown(results, on_gpu=True)
    assert all(part in text for part in ("100 (100-100)", "90%", "roughly 28 hours"))


@pytest.mark.slow
def test_generated_inputs_have_the_sizes_that_rows_claim(tmp_path):
    inputs = Inputs(tmp_path)
    counts, problems = take_census(inputs.frames(1400))
    assert (counts.loc["frames"].sum(), counts.loc["videos"].sum(), problems) == (1440, 24, [])
    assert count_seconds(inputs.video(15)) == 15
    assert [picture.shape for picture in each_second(inputs.video(15), 15)] == [(3, 480, 854)] * 15


@pytest.mark.slow
def test_every_row_runs(tmp_path):
    out = tmp_path / "bench.json"
    options = ["--recipes", "smoke", "--steps", "2", "--repeats", "1", "--out", out]
    command = [sys.executable, "-m", "bench", *options]
    text = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    rows = json.loads(out.read_text())["rows"]
    assert list(rows) == [*FRAME_ROWS, *WAITS]
    assert all(row.label in text for row in (*FRAME_ROWS.values(), *WAITS.values()))
    assert len(rows["lg_cvs"]["smoke"]["cached_seconds"]) == 2
    assert rows["help"]["usual"]["peak_gib"] < 0.1  # it inherits nothing from the benchmark
