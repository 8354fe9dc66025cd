from types import SimpleNamespace

import numpy as np
import pytest
import torch
from lightning import LightningModule
from torchvision.ops import masks_to_boxes

from surgsafe.data.frames.augment import OPERATIONS, Augmentation, Step, change_images, move_objects
from surgsafe.data.frames.loaders import FrameData
from surgsafe.data.frames.module import LabelledData
from surgsafe.runs.machine import Machine
from surgsafe.structures import IGNORED, Objects

SIZE = 100, 160
ON_CPU = SimpleNamespace(root_device=torch.device("cpu"))


def white_rectangle(x1=60, y1=30, x2=100, y2=60):
    masks = torch.zeros(1, 100, 160, dtype=bool)
    masks[:, y1:y2, x1:x2] = True
    boxes = torch.tensor([[x1, y1, x2, y2]]).float()
    return 255 * masks.byte().repeat(3, 1, 1), Objects(
        boxes, torch.tensor([5]), masks, 5 * masks[0].byte()
    )


def changed(image, objects, steps):
    return change_images(image[None], [steps])[0], move_objects(objects, steps, SIZE)


@pytest.mark.parametrize("seed", range(40))
def test_boxes_and_masks_follow_the_pixels(seed):
    steps = Augmentation(operations=1, zoom=0.3).draw(SIZE, np.random.default_rng(seed))
    image, objects = changed(*white_rectangle(), steps)
    bright = image[0] > (image.min().item() + image.max().item()) / 2
    tight = masks_to_boxes(objects.masks) + torch.tensor([0, 0, 1, 1])
    torch.testing.assert_close(objects.boxes, tight, atol=1.5, rtol=0)
    assert torch.equal(objects.semantic == 5, objects.masks[0])
    assert (bright & objects.masks[0]).sum() / (bright | objects.masks[0]).sum() > 0.85


def test_magnitude_8_translates_by_a_tenth_and_turns_by_24_degrees():
    _, moved = changed(*white_rectangle(), [Step("translate_x", 0.8)])
    assert moved.boxes.tolist() == [[76, 30, 116, 60]]
    assert (moved.semantic[:, :16] == IGNORED).all()
    _, turned = changed(*white_rectangle(), [Step("rotate", 0.8)])
    width = 40 * np.cos(np.radians(24)) + 30 * np.sin(np.radians(24))
    assert (turned.boxes[0, 2] - turned.boxes[0, 0]).item() == pytest.approx(width)


def test_objects_that_leave_the_frame_drop():
    augment, corner = Augmentation(flip=0, magnitude=10), white_rectangle(0, 0, 4, 4)
    draws = (augment.draw(SIZE, np.random.default_rng(seed)) for seed in range(20))
    results = [changed(*corner, steps)[1] for steps in draws]
    assert {(len(one.boxes), len(one.labels), len(one.masks)) for one in results} == {
        (0, 0, 0),
        (1, 1, 1),
    }


def test_augmentation_is_fixed_by_seed_epoch_and_frame(phantom):
    def pixels(seed=0, epoch=0, batch_size=4, workers=0):
        data = LabelledData(
            phantom, "masks", batch_size, seed, (48, 64), Augmentation(), workers=workers
        )
        data.load(["train"])
        data.trainer = SimpleNamespace(
            current_epoch=epoch, global_rank=0, world_size=1, strategy=ON_CPU
        )
        return {
            tuple(key.tolist()): image.numpy().tobytes()
            for batch in data.train_dataloader()
            for key, image in zip(batch.keys, batch.images, strict=True)
        }

    assert pixels() == pixels(batch_size=3, workers=2)
    assert pixels() != pixels(epoch=1)
    assert pixels() != pixels(seed=1)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_frame_changes_in_a_batch_as_it_does_alone(device):
    rng = np.random.default_rng(0)
    steps = [Augmentation(zoom=0.3).draw((24, 32), rng) for _ in range(64)]
    assert {step.name for own in steps for step in own if step} >= set(OPERATIONS)
    # Each has a range of its own, so that statistics taken over a batch would show.
    images = (torch.rand(64, 3, 24, 32) * torch.linspace(60, 255, 64).view(-1, 1, 1, 1)).byte()
    together = change_images(images.to(device), steps).cpu()
    for image, own, result in zip(images, steps, together, strict=True):
        for step in filter(None, own):
            image = step(image, (24, 32))
        difference = (image.float() - result).abs().mean()
        assert difference <= (0 if device == "cpu" else 0.5)  # a GPU may round to the next level


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_training_sees_the_same_frames_when_the_device_augments(phantom, monkeypatch, device):
    class Watcher(LightningModule):
        def training_step(self, batch):
            seen.append(batch)
            return torch.zeros((), requires_grad=True)

        def configure_optimizers(self):
            return None

    data, seen = LabelledData(phantom, "masks", 4, 0, (48, 64), Augmentation(), workers=0), []
    data.load(["train"])
    expected = list(data.train_dataloader())
    monkeypatch.setattr(FrameData, "_trains_on_gpu", True)
    assert not torch.equal(next(iter(data.train_dataloader())).frames.images, expected[0].images)
    with pytest.warns(UserWarning):  # that it has no optimiser
        Machine(device).trainer(max_epochs=1, limit_val_batches=0).fit(Watcher(), datamodule=data)
    for ours, theirs in zip(seen, expected, strict=True):
        torch.testing.assert_close(ours.objects, theirs.objects, check_device=False)
        difference = (ours.images.cpu().float() - theirs.images).abs().mean()
        assert difference <= (0 if device == "cpu" else 0.5)
