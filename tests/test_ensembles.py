import json

import pandas as pd
import pytest
from helpers import refusal, surgsafe
from sklearn.metrics import average_precision_score

from surgsafe.metrics.cvs import columns


def evaluated(runs, data, out):
    surgsafe("evaluate", *runs, "--data", data, "--out", out)
    each = [pd.read_csv(folder / "predictions/test.csv") for folder in (*runs, out)]
    return *each, json.loads((out / "metrics.json").read_text())


def test_cvs_runs_of_different_methods(smoke, lg_cvs_run, phantom, tmp_path):
    runs = lg_cvs_run, smoke.train("experiment=resnet50")
    first, second, together, scores = evaluated(runs, phantom, tmp_path)
    mean = (first[columns()] + second[columns()]) / 2
    pd.testing.assert_frame_equal(together[columns()], mean, atol=1e-6)
    expected = average_precision_score(first[columns("_label")], mean)
    assert scores["test/cvs_map"] == pytest.approx(expected)


def test_rsd_runs(rsd_smoke, rsd_run, surgeries, tmp_path):
    runs = rsd_run, rsd_smoke.train("experiment=rsd", "auxiliary=none", "seed=1")
    first, second, _, scores = evaluated(runs, surgeries, tmp_path)
    errors = ((first["rsd_min"] + second["rsd_min"]) / 2 - first["true_rsd_min"]).abs()
    assert scores["test/mae_min"] == pytest.approx(errors.groupby(first["video"]).mean().mean())


def test_what_makes_no_ensemble(smoke, lg_cvs_run, phantom, tmp_path):
    options = "--data", phantom, "--out", tmp_path
    detector = smoke.train("experiment=detector")
    assert "CVS runs alone" in refusal("evaluate", lg_cvs_run, detector, *options)
    other_fold = smoke.train("experiment=resnet50", "data.folds=4", "data.test_fold=0")
    assert "ensemble has learned from" in refusal("evaluate", lg_cvs_run, other_fold, *options)
