"""Tables from run folders alone."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import Command, editing, refusal, surgsafe
from sklearn.metrics import average_precision_score, balanced_accuracy_score

from surgsafe.metrics.bootstrap import resampled, video_counts
from surgsafe.runs.folder import RunFolder
from surgsafe.tables.collect import stored_runs
from surgsafe.tables.comparability import comparability
from surgsafe.tables.document import Document
from surgsafe.tasks.detection import DetectionTask

QUICK = "reconstructor.perceptual=null", "stage2.epochs=1"


@pytest.fixture(scope="module")
def table5(phantom, tmp_path_factory):
    """A sweep's runs, moved away from where they were made."""
    made = Command(phantom, tmp_path_factory.mktemp("made"))
    output = made.sweep("sweep=table5", "seed=0,1", *QUICK)
    assert output.endswith("tables/table5.md\n")
    return Command(phantom, made.runs.rename(made.runs.with_name("moved")))


@pytest.fixture
def runs(table5, tmp_path):
    return shutil.copytree(table5.runs, tmp_path / "runs")


def numbers(name, runs, out, *overrides):
    surgsafe("table", name, "--runs", runs, "--out", out, *overrides)
    return pd.read_csv(out / f"{name}.csv", dtype={"seeds": str}).set_index(["row", "column"])


def scores_of(runs, method):
    folders = map(RunFolder, sorted(runs.glob(f"{method}-*")))
    return [100 * folder.read_metrics()["test/cvs_map"] for folder in folders]


def test_it_is_rebuilt_as_the_sweep_wrote_it(table5, tmp_path):
    cell = numbers("table5", table5.runs, tmp_path).loc["AP, mean", "DeepCVS"]
    for suffix in ("md", "csv", "tex", "html"):
        rebuilt, written = (f / f"table5.{suffix}" for f in (tmp_path, table5.runs / "tables"))
        assert rebuilt.read_text() == written.read_text()
    ours, lg_cvs = scores_of(table5.runs, "deep_cvs"), scores_of(table5.runs, "lg_cvs")
    assert cell[["mean", "deviation", "difference"]].tolist() == pytest.approx(
        [np.mean(ours), np.std(ours, ddof=1), np.mean(ours) - np.mean(lg_cvs)], abs=1e-3
    )
    assert cell[["seeds", "published", "compared_with"]].tolist() == ["0 1", 60.2, "LG-CVS"]
    assert cell["comparable"] == "no: the paper used private masks"


def test_another_table_takes_the_runs_that_it_shares_and_shows_the_rest_missing(table5, tmp_path):
    means = numbers("table3", table5.runs, tmp_path)["mean"].dropna()
    rows = ["Masks: DeepCVS", "Masks: DetInit", "Masks: LG-CVS"]
    assert list(means.index) == [(row, "With reconstruction") for row in rows]
    assert (tmp_path / "table3.md").read_text().count("missing") == 2 * 15


def test_unlike_runs_are_never_averaged(table5, runs, download, tmp_path):
    cell = "experiment=det_init", "detector=mask_rcnn", "reconstruction=true", "seed=2", *QUICK
    Command(table5.root, runs).train(*cell, "stage2.lr=0.01")
    with editing(download / "test/annotation_ds_coco.json") as content:
        content["images"][0]["ds"] = [1, 1, 1]
    Command(download, runs).train(*cell)

    def seeds(*overrides):
        return numbers("table5", runs, tmp_path, *overrides).loc["AP, mean", "seeds"].tolist()

    assert seeds() == ["0 1"] * 3
    assert "2 runs of these cells" in (tmp_path / "table5.md").read_text()
    assert seeds(f"data.root={download}") == [np.nan, "2", np.nan]
    assert seeds("recipe=smoke", *QUICK, "stage2.lr=0.01") == [np.nan, "2", np.nan]


def test_a_newer_run_on_a_chosen_detector_does_not_displace_the_seeds(table5, runs, tmp_path):
    cell = "experiment=det_init", "detector=mask_rcnn", "reconstruction=true", "seed=2", *QUICK
    Command(table5.root, runs).train(*cell, f"detector_run={next(runs.glob('detector-*'))}")
    assert numbers("table5", runs, tmp_path).loc["AP, mean", "seeds"].tolist() == ["0 1"] * 3


def test_an_override_of_another_experiment_is_not_reported(runs, tmp_path):
    config = stored_runs(runs)[0].folder.config_file
    idle = "overrides:\n- rsd_training.epochs=5\n"
    config.write_text(config.read_text().replace("overrides:\n", idle))
    numbers("table5", runs, tmp_path)
    assert "rsd_training" in config.read_text()
    assert "rsd_training" not in (tmp_path / "table5.md").read_text()


@pytest.mark.slow
def test_a_setting_that_only_other_tables_vary_is_a_variant(smoke, tmp_path):
    cell = "experiment=det_init", "detector=faster_rcnn", "reconstruction=false"
    run = smoke.train(*cell, "soft_labels=true")
    shutil.copytree(run, tmp_path / "runs" / run.name)
    assert numbers("table3", tmp_path / "runs", tmp_path)["mean"].count() == 1


def test_a_run_that_saw_test_videos_is_named(runs, tmp_path):
    with editing((leaking := next(runs.glob("lg_cvs-*seed0*"))) / "metrics.json") as metrics:
        metrics["test/seen_videos"] = 1
    cell = numbers("table5", runs, tmp_path).loc["AP, mean", "LG-CVS"]
    assert cell["comparable"] == "no: it learned from test videos"
    assert leaking.name in (tmp_path / "table5.md").read_text()


@pytest.mark.parametrize(
    ("frames", "is_generated", "verdict"),
    [(184_498, False, "roughly, if"), (184_498, True, "no: other"), (24_000, False, "no: other")],
)
def test_not_any_80_videos_pass_for_cholec80(rsd_run, frames, is_generated, verdict):
    run = next(run for run in stored_runs(rsd_run.parent) if run.folder.path == rsd_run)
    sizes = {"train": (50, frames - 30), "val": (10, 10), "test": (20, 20)}
    run.provenance.data_counts = {s: {"videos": v, "frames": f} for s, (v, f) in sizes.items()}
    run.provenance.data_is_generated = is_generated
    assert comparability(run, {}).startswith(verdict)


@pytest.mark.slow
def test_a_sweep_over_settings_writes_a_table_for_each(table5, runs):
    Command(table5.root, runs).sweep("sweep=table5", "seed=0", *QUICK, "stage2.lr=0.01,0.02")
    for rate in ("stage2.lr=0.01", "stage2.lr=0.02"):
        table = (runs / "tables" / rate / "table5.md").read_text()
        assert rate in table and "missing" not in table


def test_a_users_files_are_not_replaced(table5, tmp_path):
    for name in ("table1.csv", "mine.png"):
        (tmp_path / name).write_text("mine")
    assert "table1.csv exists" in refusal(
        "table", "table1", "--runs", table5.runs, "--out", tmp_path
    )
    drawing = "picture", next(table5.runs.glob("lg_cvs*")), "--data", table5.root
    assert "mine.png exists" in refusal(*drawing, "--out", tmp_path / "mine.png")
    assert {file.read_text() for file in tmp_path.glob("[!.]*")} == {"mine"}


@pytest.mark.parametrize("file", ["config.yaml", "predictions/test.csv", "metrics.json"])
def test_a_damaged_run_is_skipped_and_differences_stay_paired(runs, tmp_path, caplog, file):
    difference = scores_of(runs, "deep_cvs")[1] - scores_of(runs, "lg_cvs")[1]
    damaged = next(runs.glob("lg_cvs-*seed0*")) / file
    damaged.write_text(damaged.read_text()[:100])
    table = numbers("table5", runs, tmp_path).loc["AP, mean"]
    assert table.loc["LG-CVS", "seeds"] == "1"
    assert table.loc["DeepCVS", "difference"] == pytest.approx(difference, abs=1e-3)
    assert str(damaged) in caplog.text


def test_runs_from_before_a_fix_are_not_served(table5, tmp_path, monkeypatch):
    monkeypatch.setattr(DetectionTask, "revision", DetectionTask.revision + 1)
    assert "no finished run" in refusal("table", "table5", "--runs", table5.runs, "--out", tmp_path)


@pytest.mark.slow
def test_data_that_has_moved_is_known_by_its_content(runs, download):
    Command(download, runs).sweep("sweep=table5", "seed=0,1", *QUICK)
    assert "missing" not in (runs / "tables/table5.md").read_text()
    assert len(list(runs.glob("*-seed*"))) == 8


def test_table_1_and_figure_3(table5, tmp_path):
    surgsafe("table", "table1", "--runs", table5.runs, "--out", tmp_path)
    rates = pd.read_csv(tmp_path / "table1.csv").set_index(["criterion", "split"])["ours"]
    labels = RunFolder(next(table5.runs.glob("lg_cvs*"))).read_predictions("test")["c3_label"]
    assert rates["C3 cystic plate", "test"] == pytest.approx(100 * labels.mean(), abs=1e-3)
    surgsafe("table", "figure3", "--runs", table5.runs, "--out", tmp_path)
    assert (tmp_path / "figure3.png").stat().st_size > 50_000


def test_the_rsd_table_has_clock_rows_and_both_figures(surgeries, tmp_path):
    command = Command(surgeries, tmp_path / "runs")
    command.train("experiment=rsd")
    plain = RunFolder(command.train("experiment=rsd", "auxiliary=none")).read_metrics()
    table = numbers("rsd", command.runs, tmp_path)
    clock = table.loc["Clock only: longer cases", "Features"]
    assert clock[["mean", "low"]].tolist() == pytest.approx(
        [plain["test/clock_longer_mae_min"]] * 2, abs=1e-3
    )
    assert table.loc["No auxiliary task", "mean"].notna().tolist() == [True] * 3 + [False] * 2
    assert sorted(path.name for path in tmp_path.glob("*.png")) == [
        "rsd_figure3.png",
        "rsd_figure4.png",
    ]


def test_bad_requests(table5, tmp_path):
    assert "table2" in refusal("table", "table9", "--runs", table5.runs, "--out", tmp_path)
    assert "no finished run" in refusal("table", "table3", "--runs", tmp_path, "--out", tmp_path)
    assert "recipee" in refusal(
        "table", "table3", "--runs", table5.runs, "--out", tmp_path, "recipee=smoke"
    )


@pytest.mark.parametrize(
    ("metric", "reference"),
    [
        ("cvs_ap_c2", average_precision_score),
        ("cvs_bacc_c2", lambda truth, guess: balanced_accuracy_score(truth, guess >= 0.5)),
        ("mae_min", None),
    ],
)
def test_resampling_matches_copying_whole_videos(metric, reference):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"video": rng.integers(7, size=200), "c2": rng.random(200).round(1)})
    table["c2_label"] = (rng.random(200) < table["c2"]).astype(int)
    table["c2_raw"] = table["c2"]
    table[["rsd_min", "true_rsd_min"]] = table[["c2", "c2_label"]]
    for counts, ours in zip(video_counts(7)[:20], resampled(metric, table), strict=False):
        videos = [table[table["video"] == video] for video in np.repeat(range(7), counts)]
        if reference:
            assert ours == pytest.approx(reference(*pd.concat(videos)[["c2_label", "c2"]].T.values))
        else:
            assert ours == pytest.approx(
                np.mean([(v["c2"] - v["c2_label"]).abs().mean() for v in videos])
            )


def test_text_stays_text(tmp_path):
    sheet = pd.DataFrame({"95% interval": ["[1, 2]"]})
    Document("T", [sheet], ["Data: /a_b/<script>&%"], sheet).write(tmp_path / "t")
    assert all("<script>" not in (tmp_path / f"t.{kind}").read_text() for kind in ("html", "md"))
    assert all(part in (tmp_path / "t.tex").read_text() for part in (r"95\%", r"a\_b", r"\&\%"))
