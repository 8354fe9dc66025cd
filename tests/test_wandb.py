"""The real wandb client, offline, and what it wrote."""

import importlib.util
import json
import struct
from pathlib import Path

import pytest
import wandb
from helpers import Command
from wandb.proto.wandb_internal_pb2 import Record
from wandb_workspaces.workspaces import _api as workspaces_api

BLOCK, HEADER = 32768, 7  # of the LevelDB log format, in which wandb stores records


def records_of(path):
    data, place, pending, records = path.read_bytes(), HEADER, b"", []
    while place + HEADER <= len(data):
        if BLOCK - place % BLOCK < HEADER:
            place += BLOCK - place % BLOCK
            continue
        length, kind = struct.unpack_from("<HB", data, place + 4)
        pending += data[place + HEADER : place + HEADER + length]
        place += HEADER + length
        if kind in (1, 4):  # a whole record, or the last part of one
            records.append(Record.FromString(pending))
            pending = b""
    return records


def written(runs):
    """Each wandb run in order: its description, the keys that it logged, and its exit code."""
    wandb.teardown()  # which flushes the files
    found = []
    for path in runs.glob(".wandb/wandb/offline-run-*/*.wandb"):
        records = records_of(path)
        run = next(record.run for record in records if record.HasField("run"))
        items = [item for r in records for item in (*r.history.item, *r.summary.update)]
        logged = {item.key or item.nested_key[0]: item.value_json for item in items}
        code = next(record.exit.exit_code for record in records if record.HasField("exit"))
        found.append((run, logged, code))
    return sorted(found, key=lambda entry: entry[0].start_time.ToNanoseconds())


@pytest.fixture
def fresh(phantom, tmp_path, monkeypatch):
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "home"))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    return Command(phantom, tmp_path / "runs")


def test_it_is_off_until_asked_for(smoke, lg_cvs_run):
    assert not list(smoke.runs.rglob("*wandb*"))


def test_a_sweep_logs_a_run_for_each_job_then_its_table_and_no_frame(fresh):
    fresh.sweep("sweep=table6", "seed=0", "reconstruction=false", "wandb.mode=offline")
    detector, *cells, table = written(fresh.runs)
    assert {run.run_group for run, _, _ in (detector, *cells, table)} == {"table6"}
    assert len({run.run_id for run, _, _ in cells}) == 5
    run, logged, code = cells[-1]
    assert (run.job_type, code) == ("All three / CVS mAP", 0)
    assert detector[0].job_type == "detector-faster_rcnn-smoke"
    config = {item.key: json.loads(item.value_json) for item in run.config.update}
    assert (config["recipe"], config["task"]["schedule"]["lr"]) == ("smoke", 1e-5)
    assert {"train/loss", "val/cvs_map", "scores", "precision_recall/c1_table"} <= set(logged)
    stored = json.loads((fresh.runs / run.display_name / "metrics.json").read_text())
    assert float(logged["test/cvs_map"]) == pytest.approx(stored["test/cvs_map"])
    assert "results" in table[1]
    assert not list(fresh.runs.glob(".wandb/**/*.png"))


def test_a_resumed_job_continues_its_run_and_frames_need_their_own_switch(fresh, steps):
    overrides, steps.fail_at = ("experiment=resnet50", "wandb.mode=offline", "wandb.frames=true"), 3
    fresh.refusal(*overrides)
    fresh.train(*overrides)
    first, second = written(fresh.runs)
    assert first[0].run_id == second[0].run_id
    assert (first[2], second[2]) == (1, 0)
    assert len(list(fresh.runs.glob(".wandb/**/images/*.png"))) == 1


def test_training_goes_on_offline_if_wandb_is_out_of_reach(fresh, monkeypatch, caplog):
    init = wandb.init

    def unreachable(mode, **options):
        if mode == "online":
            raise wandb.errors.CommError("timed out")
        return init(mode=mode, **options)

    monkeypatch.setattr(wandb, "init", unreachable)
    fresh.train("experiment=resnet50", "wandb.mode=online")
    assert "wandb sync" in caplog.text
    assert "test/cvs_map" in written(fresh.runs)[0][1]


def test_dashboards_are_updated_and_not_made_again(tmp_path, monkeypatch):
    views = {}

    def upsert(view):
        views[view.name] = view.model_copy(update={"id": view.id or f"id{len(views)}"})
        return {"upsertView": {"view": {"name": view.name, "id": views[view.name].id}}}

    monkeypatch.setattr(workspaces_api, "upsert_view2", upsert)
    monkeypatch.setattr(workspaces_api, "fetch_view", lambda _, __, name: views[name])
    monkeypatch.setattr(workspaces_api, "app_url", lambda: "http://localhost")
    spec = importlib.util.spec_from_file_location(
        "d", Path(__file__).parents[1] / "scripts/dashboards.py"
    )
    spec.loader.exec_module(dashboards := importlib.util.module_from_spec(spec))
    for _ in range(2):
        dashboards.build("lab", "surgsafe", tmp_path / "links.json")
    assert len(views) == 9
    (rsd,) = (
        view.spec.model_dump_json()
        for view in views.values()
        if view.display_name == "surgsafe rsd"
    )
    assert all(part in rsd for part in ("test/mae_min", "val/mae_min", '"rsd"', "jobType"))
