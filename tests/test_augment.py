from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torchvision.ops import masks_to_boxes

from surgsafe.data.augment import MOVES, Augmentation, warp
from surgsafe.data.endoscapes_module import EndoscapesData
from surgsafe.structures import IGNORED, Objects


def white_rectangle(x1=60, y1=30, x2=100, y2=60):
    masks = torch.zeros(1, 100, 160, dtype=bool)
    masks[:, y1:y2, x1:x2] = True
    boxes = torch.tensor([[x1, y1, x2, y2]]).float()
    return 255 * masks.byte().repeat(3, 1, 1), Objects(
        boxes, torch.tensor([5]), masks, 5 * masks[0].byte()
    )


@pytest.mark.parametrize("seed", range(40))
def test_boxes_and_masks_follow_the_pixels(seed):
    augment = Augmentation(operations=1, zoom=0.3)
    image, objects = augment(*white_rectangle(), np.random.default_rng(seed))
    bright = image[0] > (image.min().item() + image.max().item()) / 2
    tight = masks_to_boxes(objects.masks) + torch.tensor([0, 0, 1, 1])
    torch.testing.assert_close(objects.boxes, tight, atol=1.5, rtol=0)
    assert torch.equal(objects.semantic == 5, objects.masks[0])
    assert (bright & objects.masks[0]).sum() / (bright | objects.masks[0]).sum() > 0.85


def test_magnitude_8_translates_by_a_tenth_and_turns_by_24_degrees():
    _, moved = warp(*white_rectangle(), **MOVES["translate_x"]((100, 160), 0.8))
    assert moved.boxes.tolist() == [[76, 30, 116, 60]]
    assert (moved.semantic[:, :16] == IGNORED).all()
    _, turned = warp(*white_rectangle(), **MOVES["rotate"]((100, 160), 0.8))
    width = 40 * np.cos(np.radians(24)) + 30 * np.sin(np.radians(24))
    assert (turned.boxes[0, 2] - turned.boxes[0, 0]).item() == pytest.approx(width)


def test_objects_that_leave_the_frame_drop():
    augment, corner = Augmentation(flip=0, magnitude=10), white_rectangle(0, 0, 4, 4)
    results = [augment(*corner, np.random.default_rng(seed))[1] for seed in range(20)]
    assert {(len(one.boxes), len(one.labels), len(one.masks)) for one in results} == {
        (0, 0, 0),
        (1, 1, 1),
    }


def test_augmentation_is_fixed_by_seed_epoch_and_frame(phantom):
    def pixels(seed=0, epoch=0, batch_size=4, workers=0):
        data = EndoscapesData(phantom, "masks", batch_size, seed, (48, 64), Augmentation(), workers)
        data.load(["train"])
        data.trainer = SimpleNamespace(current_epoch=epoch, global_rank=0, world_size=1)
        return {
            tuple(key.tolist()): image.numpy().tobytes()
            for batch in data.train_dataloader()
            for key, image in zip(batch.keys, batch.images, strict=True)
        }

    assert pixels() == pixels(batch_size=3, workers=2)
    assert pixels() != pixels(epoch=1)
    assert pixels() != pixels(seed=1)
