"""The GPU path, as far as a CPU can follow it."""

import pytest
import torch
from helpers import Command

from surgsafe.cvs.reconstruction import feature_layout
from surgsafe.cvs.spade import SpadeDecoder
from surgsafe.runs import machine
from surgsafe.runs.folder import RunFolder
from surgsafe.runs.machine import BFloat16, Compile, Machine


def test_a_cpu_trains_in_32_bits_whatever_the_schedule_says():
    assert Machine("cpu").trainer(mixed_precision=True).precision == "32-true"


@pytest.mark.parametrize("method", ["lg_cvs", "deep_cvs"])
def test_losses_in_16_bits_are_near_those_in_32(smoke, method):
    plan = smoke.plan(f"experiment={method}", "reconstruction=true")
    task, batch = plan.spec.build_task().train(), next(iter(plan.data.train_dataloader()))
    task.positive_weights, found = torch.ones(3), task.model.frozen(batch.images)
    task.model.frozen.forward = lambda _: found
    losses = []
    for enabled in (False, True):
        torch.manual_seed(0)
        with torch.autocast("cpu", enabled=enabled):
            losses.append(task.losses(batch))
    torch.testing.assert_close(*losses, rtol=0.05, atol=1e-4, check_dtype=False)


@pytest.mark.slow
@pytest.mark.parametrize("detector", ["faster_rcnn", "mask_rcnn"])
def test_both_stages_train_and_validate_in_16_bits(phantom, tmp_path, monkeypatch, detector):
    trainer = machine.Trainer

    def in_16_bits(plugins, **options):
        is_training = "max_epochs" in options
        return trainer(
            plugins=[*plugins[:-1], BFloat16("cpu")] if is_training else plugins, **options
        )

    monkeypatch.setattr(machine, "Trainer", in_16_bits)
    overrides = "experiment=lg_cvs", f"detector={detector}", "reconstruction=true"
    assert RunFolder(Command(phantom, tmp_path).train(*overrides)).is_finished


def test_a_fused_optimiser_is_clipped_in_16_bits():
    weight = torch.nn.Parameter(torch.zeros(2))
    weight.grad = torch.tensor([3.0, 4.0])
    BFloat16("cpu").clip_gradients(torch.optim.AdamW([weight], fused=True), 1.0)
    assert weight.grad.tolist() == pytest.approx([0.6, 0.8])


def decoder_and_condition(device="cpu"):
    layout, features = torch.rand(2, 4, 16, 24).to(device), torch.randn(2, 4, 8).to(device)
    condition = feature_layout(layout, layout, features, layout[:, :3])
    return SpadeDecoder(4 + 8 + 3, (8, 4)).to(device), condition


def test_the_fused_optimiser_moves_the_decoder_as_the_plain_one_does():
    moved = []
    for fused in (False, True):
        torch.manual_seed(0)
        decoder, condition = decoder_and_condition()
        optimizer = torch.optim.AdamW(decoder.parameters(), eps=1e-3, fused=fused)
        decoder(condition).sum().backward()
        optimizer.step()
        moved.append(decoder.state_dict())
    torch.testing.assert_close(*moved)


@pytest.mark.slow
def test_the_decoder_compiles_as_one_graph():
    decoder, condition = decoder_and_condition()
    traced = torch.compile(decoder, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(traced(condition), decoder(condition))


@pytest.mark.gpu
def test_compiling_keeps_the_decoders_pictures_and_names():
    decoder, condition = decoder_and_condition("cuda")
    drawn, names = decoder(condition), list(decoder.state_dict())
    Compile().on_fit_start(None, decoder)
    torch.testing.assert_close(decoder(condition), drawn, atol=1e-2, rtol=0)
    assert list(decoder.state_dict()) == names


@pytest.mark.gpu
@pytest.mark.parametrize("method", ["lg_cvs", "deep_cvs"])
def test_a_gpu_trains_in_mixed_precision(phantom, tmp_path, method):
    overrides = [f"++{stage}.mixed_precision=true" for stage in ("stage1", "stage2")]
    overrides += [f"experiment={method}", "reconstruction=true", "machine.accelerator=cuda"]
    assert RunFolder(Command(phantom, tmp_path).train(*overrides)).is_finished
