import pandas as pd
import pytest
import timm
import torch
from helpers import weights_of
from lightning import Callback
from safetensors.torch import save_file

import surgsafe
from surgsafe.backbone import standardise
from surgsafe.cvs.encoder_cvs import EncoderCVS
from surgsafe.encoder import Encoder
from surgsafe.errors import UserError
from surgsafe.metrics.cvs import columns
from surgsafe.tasks.averaging import WeightAveraging
from surgsafe.tasks.cvs import CVSTask
from surgsafe.tasks.schedule import Schedule

IMAGES = torch.randint(256, (2, 3, 64, 96), dtype=torch.uint8)


@pytest.mark.parametrize(
    "name", ["test_vit", "test_resnet", "test_convnext", "swin_tiny_patch4_window7_224"]
)
def test_any_network_gives_maps_at_the_strides_asked_and_treats_frames_alone(name):
    encoder, images = Encoder(name, strides=(8, 16, 32)).eval(), standardise(IMAGES)
    expected = [
        (2, c, 64 // s, 96 // s) for c, s in zip(encoder.channels, (8, 16, 32), strict=True)
    ]
    with torch.no_grad():
        assert [level.shape for level in encoder(images)] == expected
        if name != "swin_tiny_patch4_window7_224":  # which drops paths at random in training
            encoder.train()
        together, alone = encoder.pooled(images), encoder.pooled(images[:1])
        pooled, peaks = encoder.pooled_and_peaks(images)
    torch.testing.assert_close(pooled, together)
    assert peaks.shape == (2, encoder.peaks_width) and together.shape == (2, encoder.pooled_width)
    torch.testing.assert_close(together[:1], alone, atol=1e-5, rtol=1e-4)


def test_a_network_gets_its_own_normalisation():
    encoder = Encoder("test_vit").eval()
    assert encoder.body.pretrained_cfg["mean"] == (0.5, 0.5, 0.5)
    expected = encoder.body(IMAGES / 127.5 - 1)
    torch.testing.assert_close(encoder.pooled(standardise(IMAGES)), expected, atol=1e-5, rtol=0)


def test_rates_decay_by_layer_and_the_lowest_layers_can_be_frozen():
    encoder = Encoder("test_vit", frozen=0.5)  # of its stem and six blocks
    optimizer, _ = Schedule("adamw", lr=1, epochs=1, layer_decay=0.5).optimise(encoder, steps=1)
    rate = {p: group["lr"] for group in optimizer.param_groups for p in group["params"]}
    rates = [rate.get(block.mlp.fc1.weight) for block in encoder.body.blocks]
    assert rates == [None, None, 1 / 8, 1 / 4, 1 / 2, 1] and encoder.body.pos_embed not in rate


@pytest.mark.parametrize("prefix", ["", "module.backbone."])
@pytest.mark.parametrize("suffix", [".safetensors", ".pth"])
def test_a_users_own_weights(tmp_path, prefix, suffix):
    theirs = timm.create_model("test_vit").state_dict()  # with a classifier that we do not need
    state, path = {prefix + key: value for key, value in theirs.items()}, tmp_path / f"own{suffix}"
    save_file(state, path) if suffix == ".safetensors" else torch.save(
        {"teacher": state, "epoch": 3}, path
    )
    encoder = Encoder("test_vit", path)
    encoder.load_pretrained()
    assert all(torch.equal(ours, theirs[key]) for key, ours in encoder.body.state_dict().items())


def test_weights_that_do_not_fit_or_are_ambiguous_are_refused(tmp_path):
    state = timm.create_model("test_vit").state_dict()
    torch.save({"student": state, "teacher": state}, tmp_path / "two.pth")
    torch.save({key: state[key] for key in state if "blocks.3" not in key}, tmp_path / "part.pth")
    for name, message in [("two.pth", "student, teacher"), ("part.pth", "Missing key")]:
        with pytest.raises(UserError, match=message):
            Encoder("test_vit", tmp_path / name).load_pretrained()


def test_the_stored_weights_are_the_average_of_the_steps(smoke, monkeypatch):
    seen = []

    class Watching(Callback):
        def on_train_batch_end(self, trainer, task, *_):
            seen.append(task.model.classifier.weight.detach().clone())

    monkeypatch.setattr(
        CVSTask, "configure_callbacks", lambda _: [WeightAveraging(0.5), Watching()]
    )
    run = smoke.train(
        "experiment=encoder",
        "encoder_training.epochs=1",
        "encoder_training.max_batches=4",
        "batch_size.encoder=2",
    )
    expected = (seen[0] + seen[1]) / 8 + seen[2] / 4 + seen[3] / 2  # over two steps
    torch.testing.assert_close(weights_of(run)["classifier.weight"], expected, atol=1e-9, rtol=1e-5)


def test_an_interrupted_average_resumes(smoke, steps):
    whole = weights_of(smoke.train("experiment=encoder", "encoder_training.validate_every=2"))
    steps.fail_at = len(steps) + 3
    again = "experiment=encoder", "encoder_training.validate_every=2", "force=true"
    assert "No space" in smoke.refusal(*again)
    torch.testing.assert_close(weights_of(smoke.train(*again)), whole, atol=0, rtol=0)


def test_a_probe_reads_each_frame_once_and_predicts_what_it_stored(smoke, phantom, monkeypatch):
    read, embed = [], EncoderCVS.embed
    monkeypatch.setattr(EncoderCVS, "embed", lambda self, x: read.append(len(x)) or embed(self, x))
    run = smoke.train("experiment=encoder", "fine_tune=false", "head_training.max_batches=null")
    data = smoke.plan("experiment=encoder").data
    assert sum(read) == sum(map(len, data.frames.values()))
    table = pd.read_csv(run / "predictions/test.csv")
    ours = surgsafe.load(run).predict(frame.image for frame in data.frames["test"])
    stored = torch.tensor(table[columns()].to_numpy()).float()
    torch.testing.assert_close(ours.probabilities[~ours.blank], stored[~ours.blank])


def test_soft_labels_are_the_share_of_votes(smoke):
    task = smoke.plan("experiment=encoder").spec.build_task()
    logits, votes = torch.tensor([[0.25, 0.5, 0.75]]).logit(), torch.tensor([[1 / 3, 0, 2 / 3]])
    third = -(torch.tensor(0.25).log() / 3 + torch.tensor(0.75).log() * 2 / 3)
    assert task.error(logits, votes) == pytest.approx((2 * third - torch.tensor(0.5).log()) / 3)
    task.soft_labels = False
    assert task.error(logits, votes) == pytest.approx(-torch.tensor(0.75 * 0.5 * 0.75).log() / 3)


def test_a_transformer_under_lg_cvs(smoke):
    ours = weights_of(smoke.train("experiment=lg_cvs", "backbone=test_vit", "reconstruction=false"))
    frozen, copy = (ours[key] for key in ours if key.endswith("body.blocks.5.mlp.fc1.weight"))
    assert not torch.equal(frozen, copy)


@pytest.mark.parametrize("backbone", ["test_vit", "test_resnet"])
def test_rsd_on_another_backbone_stays_causal_even_in_training(rsd_smoke, backbone):
    overrides = "experiment=rsd", "auxiliary=none", f"backbone={backbone}", "encoder_cnn.dropout=0"
    network = rsd_smoke.plan(*overrides).spec.build_task().train().model.network
    frames, seconds = torch.randint(256, (20, 3, 64, 64), dtype=torch.uint8), torch.arange(20)
    whole, _ = network(frames, seconds)
    torch.testing.assert_close(network(frames[:5], seconds[:5])[0], whole[:5])
    whole.sum().backward()
    assert all(weight.grad is not None for weight in network.cnn.parameters())


def test_rsd_trains_on_another_backbones_cached_features(rsd_smoke):
    run = rsd_smoke.train("experiment=rsd", "auxiliary=uniform", "backbone=test_vit")
    assert any("body.blocks" in key for key in weights_of(run))
    assert surgsafe.load(run).predict(IMAGES).minutes.isfinite().all()
