import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from surgsafe.cvs.calibration import Calibration
from surgsafe.metrics.duration import duration_scores
from surgsafe.rsd.interval import Interval


def test_calibration_undoes_a_class_weight():
    true_logits = torch.randn(20_000, 3) * 2 - 2
    achieved = torch.rand(20_000, 3) < true_logits.sigmoid()
    inflated = true_logits + torch.tensor([3.2, 4.5, 2.8]).log()  # the optimum of a weighted loss
    calibration = Calibration()
    calibration.fit(inflated, achieved)
    torch.testing.assert_close(calibration(inflated), true_logits.sigmoid(), atol=0.03, rtol=0)
    reference = LogisticRegression(C=1e6).fit(inflated[:, :1], achieved[:, 0])
    assert calibration.scale[0] == pytest.approx(reference.coef_.item(), abs=0.01)
    assert calibration.shift[0] == pytest.approx(reference.intercept_.item(), abs=0.01)


def test_thresholds_call_as_many_frames_as_the_raters_did():
    logits, achieved = torch.randn(200, 3), torch.rand(200, 3) < torch.tensor([0.1, 0.3, 0.5])
    calibration = Calibration()
    calibration.fit(logits, achieved)
    assert ((calibration(logits) >= calibration.thresholds).sum(0) == achieved.sum(0)).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_perfect_or_a_contrary_model_keeps_its_order_and_claims_no_certainty(sign):
    logits = torch.linspace(-3, 3, 20)[:, None].expand(-1, 3)
    calibration = Calibration()
    calibration.fit(logits, sign * logits > 0)
    probabilities = calibration(logits)
    assert (probabilities.diff(dim=0) > 0).all()
    assert probabilities.min() > 1e-4 and probabilities.max() < 1 - 1e-4


def surgeries(rng, count):
    """Each estimate is off by a factor of its video's own."""
    tables = []
    for video in range(count):
        second = np.arange(0, rng.integers(1000, 4000), 20)
        left = (second[-1] + 20 - second) / 60
        columns = {"true_rsd_min": left, "rsd_min": left * rng.lognormal(0, 0.3)}
        tables.append(pd.DataFrame({"video": video, "second": second} | columns))
    return pd.concat(tables, ignore_index=True)


def test_the_interval_covers_four_fifths_of_new_surgeries():
    rng, interval = np.random.default_rng(0), Interval()
    interval.fit(surgeries(rng, 400))
    table = surgeries(rng, 400)
    table["rsd_low"], table["rsd_high"] = interval(torch.tensor(table["rsd_min"].to_numpy()))
    covered = [
        v.true_rsd_min.between(v.rsd_low, v.rsd_high).mean() for _, v in table.groupby("video")
    ]
    assert np.mean(covered) == pytest.approx(0.8, abs=0.05)
    scores = duration_scores(table, torch.tensor([30.0, 40.0]))
    assert scores["interval_coverage"] == pytest.approx(np.mean(covered))
    assert table["rsd_min"].between(table["rsd_low"], table["rsd_high"]).all()
