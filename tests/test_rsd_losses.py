"""The losses, the auxiliary targets and the scores of RSD, against worked values."""

import numpy as np
import pandas as pd
import pytest
import torch

from surgsafe.data.surgeries.clips import Clip, coherence_seconds
from surgsafe.metrics.duration import duration_scores
from surgsafe.rsd.auxiliary import Progress, Uniform
from surgsafe.rsd.losses import Corridor, SmoothL1, TemporalCoherence

MEDIAN_35 = torch.tensor([20.0, 30, 40, 90])
AT_15 = torch.tensor([15.0])


@pytest.mark.parametrize(("estimate", "weight"), [(40, 0.2016), (45, 0), (33, 1), (46, 1)])
def test_corridor_weight(estimate, weight):
    # T = 60 and t = 15 give g = 45 and c = 33.865.
    found = Corridor().weight(torch.tensor([float(estimate)]), AT_15, 60, MEDIAN_35)
    assert found.item() == pytest.approx(weight, abs=1e-4)


def test_the_corridor_lies_above_the_truth_in_a_short_surgery():
    # a = 1 - 2 / (1 + e^3.75) = 0.954045, so c - g = 15 x 0.045955 = 0.68932.
    weight = Corridor().weight(torch.tensor([5.5]), AT_15, 20, MEDIAN_35)
    assert weight.item() == pytest.approx((0.5 / 0.68932) ** 2, abs=1e-4)


@pytest.mark.parametrize(
    ("loss", "value", "slope"),
    [
        (SmoothL1(), 4.5, -1),
        (Corridor(detach_weight=True), 0.2016 * 4.5, -0.2016),
        (Corridor(), 0.2016 * 4.5, -0.2016 - 4.5 * 2 * 0.2016 / 5),
    ],
)
def test_values_and_gradients(loss, value, slope):
    estimate = torch.tensor([40.0], requires_grad=True)
    error = loss(estimate, AT_15, 60, MEDIAN_35)
    error.backward()
    assert (error.item(), estimate.grad.item()) == pytest.approx((value, slope), abs=1e-3)


def test_it_is_plain_smooth_l1_where_the_corridor_closes():
    estimate = torch.tensor([20.0, 23], requires_grad=True)
    error = Corridor()(estimate, AT_15.expand(2), 35, MEDIAN_35)
    error.backward()
    assert (error.item(), estimate.grad.tolist()) == (1.25, [0, 0.5])


def test_temporal_coherence():
    now, soon, later, far = torch.tensor([[0, 0], [0.3, 0.4], [0.3, 0.4], [0.6, 0.8]])
    # First order: 0.5 + (2 - 1). Second: 0.5 + (2 - 0), since both differences are (-0.3, -0.4).
    assert TemporalCoherence(2, 0.5)(now, soon, later, far).item() == pytest.approx(1.5 + 0.5 * 2.5)


@pytest.mark.parametrize("duration", [121, 2000])
def test_tuples_have_two_near_steps_and_a_far_frame(duration):
    rng = np.random.default_rng(0)
    tuples = torch.stack([coherence_seconds(duration, 15, 120, rng) for _ in range(2000)])
    t, soon, later, far = tuples.T
    assert set((soon - t).tolist()) == set(range(-15, 16)) - {0}
    assert torch.equal(later - soon, soon - t)
    assert (far - t).abs().min() >= 120
    assert (tuples.min(), tuples.max()) == (0, duration - 1)


def test_self_supervised_targets():
    clip = Clip(None, 0, torch.tensor([0, 19, 20, 199]), True, "a", 0, 200, None)
    assert Uniform().truth(clip).tolist() == [0, 0, 1, 9]
    assert Progress().truth(clip).tolist() == pytest.approx([0, 0.095, 0.1, 0.995])


def table_of(seconds_of_video, error=lambda video, second: 0):
    rows = [
        (video, second, (seconds - second) / 60 + error(video, second), (seconds - second) / 60)
        for video, seconds in seconds_of_video.items()
        for second in range(seconds)
    ]
    return pd.DataFrame(rows, columns=["video", "second", "rsd_min", "true_rsd_min"])


def test_errors_are_averaged_per_video_first():
    def error(video, second):
        return -4 if video == "long" else 8 * (second < 15)

    scores = duration_scores(table_of({"short": 60, "long": 600}, error), torch.tensor([2.0, 3, 4]))
    assert {name: score for name, score in scores.items() if "clock" not in name} == pytest.approx(
        {
            "mae_min": 3,
            "mae_min_quarter_1": 6,
            "mae_min_quarter_2": 2,
            "mae_min_quarter_3": 2,
            "mae_min_quarter_4": 2,
            "mae_min_short": 2,
            "mae_min_long": 4,
        }
    )


def test_clock_baselines_by_hand():
    # Of a 4 s video, with 1, 2 and 3 s to learn from. The truth is 4, 3, 2, 1; the median
    # says 2, 1, 0, 0; and the longer ones say 2, 1.5, 1, 0.
    scores = duration_scores(table_of({"a": 4}), torch.tensor([1.0, 2, 3]) / 60)
    assert 60 * scores["clock_median_mae_min"] == pytest.approx(7 / 4)
    assert 60 * scores["clock_longer_mae_min"] == pytest.approx(5.5 / 4)


def test_clock_baselines_on_the_real_timelines(samples):
    seconds = pd.read_csv(samples / "cholec80-phases.csv").groupby("video")["end_s_exclusive"].max()
    training = torch.tensor(seconds.loc[1:50].to_numpy()) / 60
    scores = duration_scores(table_of(seconds.loc[61:80].to_dict()), training)
    assert scores["clock_median_mae_min"] == pytest.approx(10.745, abs=5e-4)
    assert scores["clock_longer_mae_min"] == pytest.approx(10.1, abs=0.05)
