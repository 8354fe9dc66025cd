from copy import deepcopy

import pytest
import torch

from surgsafe.tasks.schedule import OPTIMIZERS, Schedule


def test_warm_up_and_drops():
    schedule = Schedule("sgd", 0.01, epochs=20, warmup_steps=500, drop_epochs=(8, 16))
    factors = [schedule.rate_factor(step, 2000) for step in (0, 249, 799, 800, 1600)]
    assert factors == pytest.approx([0.002, 0.5, 1, 0.1, 0.01])


def test_cosine():
    schedule = Schedule("adamw", 0.01, epochs=1, cosine=True)
    assert [schedule.rate_factor(step, 6) for step in (0, 2, 3)] == pytest.approx([1, 0.75, 0.5])


def test_semantics_and_reconstruction_learn_ten_times_faster(smoke):
    task = smoke.plan("experiment=lg_cvs").spec.build_task()
    optimizer, _ = task.schedule.optimise(task, steps=10)
    rate = {id(p): group["lr"] for group in optimizer.param_groups for p in group["params"]}
    assert rate[id(task.model.classifier.weight)] == 1e-5
    assert rate[id(task.model.graph_decoder.node_semantics.mlp[0].weight)] == pytest.approx(1e-4)
    assert rate[id(task.reconstruction.decoder.stem.weight)] == pytest.approx(1e-4)
    assert not any(id(parameter) in rate for parameter in task.model.frozen.parameters())


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_fused_optimisers_take_the_plain_steps(name, device):
    ours = torch.nn.Conv2d(3, 4, 3).to(device, torch.double, memory_format=torch.channels_last)
    plain, images = deepcopy(ours), torch.randn(2, 3, 5, 5).to(device, torch.double)
    fused, _ = Schedule(name, lr=0.1, epochs=1, weight_decay=0.01).optimise(ours, steps=3)
    unfused = OPTIMIZERS[name](plain.parameters(), lr=0.1, weight_decay=0.01)
    for layer, optimizer in [(ours, fused), (plain, unfused)] * 3:
        optimizer.zero_grad()
        layer(images).square().sum().backward()
        torch.nn.utils.clip_grad_norm_(layer.parameters(), 1)
        optimizer.step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())
