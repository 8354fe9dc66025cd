import shutil

import av
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import ExifTags, Image
from torch_geometric.data import Batch

import surgsafe
from surgsafe.data.images import read_image
from surgsafe.data.integrity import inspect_image
from surgsafe.data.video import each_second
from surgsafe.errors import UserError
from surgsafe.inference.frames import each_frame, is_blank
from surgsafe.metrics.cvs import columns


@pytest.fixture(scope="module")
def model(lg_cvs_run, tmp_path_factory):
    """From a copy of the folder, far from its detector's run."""
    return surgsafe.load(shutil.copytree(lg_cvs_run, tmp_path_factory.mktemp("away") / "run"))


@pytest.fixture(scope="module")
def stored(lg_cvs_run, phantom):
    table = pd.read_csv(lg_cvs_run / "predictions/test.csv")
    table["path"] = [phantom / f"test/{v}_{f}.jpg" for v, f in table[["video", "frame"]].values]
    return table[[not is_blank(read_image(path)) for path in table["path"]]]


def test_predictions_are_those_that_training_stored(model, stored):
    result = model.predict(stored["path"])
    np.testing.assert_allclose(result.probabilities, stored[columns()], atol=1e-5)
    assert (result.achieved == (result.probabilities >= model.thresholds)).all()


def test_every_form_of_a_frame_gives_the_same(model, stored):
    path = stored["path"].iloc[0]
    image, tensor = Image.open(path), read_image(path)
    array = np.asarray(image)
    expected = model.predict([tensor]).probabilities
    for form in (str(path), image, array, array[None], tensor, tensor[None], iter([array])):
        torch.testing.assert_close(model.predict(form).probabilities, expected)


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (torch.rand(3, 64, 64), "uint8"),
        (np.zeros((64, 64), np.uint8), "RGB"),
        ([], "no frame"),
        (None, "NoneType"),
    ],
)
def test_what_is_no_frame_is_refused(model, frames, message):
    with pytest.raises(UserError, match=message):
        model.predict(frames)


def test_training_and_prediction_read_an_image_as_a_viewer_shows_it(tmp_path):
    image, path = Image.fromarray(np.array([[0, 257 * 100, 65535]], np.uint16)), tmp_path / "a.png"
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6  # turn it clockwise
    image.save(path, exif=exif)
    for frame in (*each_frame(path), read_image(path)):
        assert frame[0].tolist() == [[0], [100], [255]]
    assert inspect_image(path).size == (3, 1)


def test_one_buffer_may_hold_each_frame_in_turn(model, stored):
    frames = [read_image(path) for path in stored["path"][:3]]
    buffer = frames[0].clone()
    assert model.predict(map(buffer.copy_, frames))[0].equal(model.predict(frames)[0])


@pytest.mark.parametrize("card", ["smptebars", "pal75bars", "pal100bars"])
def test_a_test_card_is_blank(card):
    with av.open(f"{card}=size=854x480", format="lavfi") as container:
        assert is_blank(*each_frame(next(container.decode(video=0)).to_image()))


def test_boxes_are_in_each_frames_own_pixels(model, stored):
    frame = read_image(stored["path"].iloc[0])
    small = torch.nn.functional.interpolate(frame[None], model.members[0].size)[0]
    with torch.no_grad():
        inner = model.members[0].task.model(small[None]).detections
    scene = model.predict([small, small.repeat_interleave(3, dim=2)]).scene
    assert inner.valid.any()
    torch.testing.assert_close(scene.detections.boxes[0], inner.boxes[0], atol=1e-3, rtol=0)
    right, bottom = scene.detections.boxes[1, :, 2:].amax(dim=0)
    assert small.shape[2] < right <= 3 * small.shape[2] and bottom <= small.shape[1]
    assert scene.masks(1).shape == (scene.detections.valid[1].sum(), 64, 336)


def test_a_blank_frame_gets_no_claim(model):
    captioned = torch.zeros(3, 480, 854, dtype=torch.uint8)
    captioned[:, 20:50, 20:300] = torch.randint(255, (30, 280))
    blue_between_bars = torch.zeros_like(captioned)
    blue_between_bars[2, :, 100:-100] = 200
    noisy_black = torch.randint(16, (3, 480, 854), dtype=torch.uint8)
    result = model.predict([captioned, blue_between_bars, noisy_black, captioned * 0 + 255])
    assert result.blank.all() and result.probabilities.isnan().all() and not result.achieved.any()


def test_real_frames_are_blank_only_if_black(samples):
    for path in (samples / "endoscapes-sample").glob("[tv]*[nlt]/*.jpg"):
        frame = read_image(path)
        assert is_blank(frame) == (frame.max() < 24), path


def test_graphs_survive_a_file_and_make_a_batch(model, stored, tmp_path):
    scene = model.predict(stored["path"][:11]).scene
    graphs = scene.graphs()
    surgsafe.save_graphs(graphs, tmp_path / "graphs.safetensors")
    again = surgsafe.load_graphs(tmp_path / "graphs.safetensors")
    torch.testing.assert_close([g.to_dict() for g in again], [g.to_dict() for g in graphs])
    batch = Batch.from_data_list(again)
    assert batch.validate() and batch.is_undirected()
    assert batch.num_edges == 2 * scene.graph.edges.valid.sum() > 0
    torch.testing.assert_close(batch.x, scene.graph.node_features[scene.detections.valid])
    first, second = batch.boxes[batch.edge_index]
    torch.testing.assert_close(batch.edge_boxes[:, :2], first.minimum(second)[:, :2])


def test_rsd_streams_and_batches_give_what_training_stored(rsd_run, surgeries):
    table = pd.read_csv(rsd_run / "predictions/test.csv")
    frames = list(each_second(surgeries / f"videos/{table['video'][0]}.mp4", 30))[:30]
    model = surgsafe.load(rsd_run)
    stream = model.stream()
    one_by_one = torch.cat([torch.stack(stream.predict(frame)).T for frame in frames])
    expected = table[["rsd_min", "rsd_low", "rsd_high"]][:30]
    np.testing.assert_allclose(one_by_one, expected, atol=1e-4)
    np.testing.assert_allclose(torch.stack(model.predict(frames)).T, expected, atol=1e-4)


def test_a_detector_run_loads_too(smoke, model, stored):
    scene = surgsafe.load(smoke.train("experiment=detector")).predict(stored["path"][:2])
    torch.testing.assert_close(
        scene.detections[:4], model.predict(stored["path"][:2]).scene.detections[:4]
    )


def test_an_ensemble_averages_its_members(smoke, lg_cvs_run, rsd_run, stored):
    runs = [smoke.train("experiment=resnet50"), lg_cvs_run]
    each = [surgsafe.load(run).predict(stored["path"][:3]).probabilities for run in runs]
    together = surgsafe.load(*runs).predict(stored["path"][:3])
    torch.testing.assert_close(together.probabilities, (each[0] + each[1]) / 2)
    assert together.scene.graph is not None
    with pytest.raises(UserError, match="different tasks"):
        surgsafe.load(lg_cvs_run, rsd_run)
