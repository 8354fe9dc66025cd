"""Equations 9 and 10, the backgroundised image and the reconstruction loss."""

import lpips
import pytest
import timm
import torch
import torch.nn.functional as F
from helpers import detections_of, objects_of

from surgsafe.backbone import standardise
from surgsafe.cvs.base import Assessment, CanvasShape
from surgsafe.cvs.lg_cvs import LGCVS
from surgsafe.cvs.perceptual import PerceptualDistance
from surgsafe.cvs.reconstruction import Reconstruction, feature_layout
from surgsafe.cvs.spade import SpadeDecoder
from surgsafe.layout import box_layout
from surgsafe.structures import Frames

BOXES = [[0, 0, 200, 100], [100, 50, 400, 150], [0, 0, 400, 150]]


def layout():
    return box_layout(objects_of(BOXES, [1, 2, 0]), image_size=(150, 400), size=(3, 4)).float()


def formed(condition):
    return torch.einsum("bcm,bmhw->bchw", condition.weights, condition.maps)


def plain_spade(decoder, condition):
    """The decoder as its paper has it, on every channel of the condition."""

    def modulated(spade, x, level):
        scale, shift = spade.modulation(level).chunk(2, dim=1)
        return F.leaky_relu(spade.norm(x) * (1 + scale) + shift, 0.2)

    levels = [F.avg_pool2d(condition, 2**n) for n in range(len(decoder.blocks), -1, -1)]
    x = decoder.stem(levels[0])
    for block, level in zip(decoder.blocks, levels[1:], strict=True):
        x = F.interpolate(x, level.shape[2:])
        residual = block.first_conv(modulated(block.first_norm, x, level))
        x = block.shortcut(x) + block.second_conv(modulated(block.second_norm, residual, level))
    return decoder.to_rgb(F.leaky_relu(x, 0.2)).sigmoid()


@pytest.mark.parametrize(("layers", "regions"), [(16, 16), (7, 1), (0, 1)])
@pytest.mark.parametrize("size", [(16, 24), (19, 27)])
def test_convolving_the_masks_gives_the_values_and_gradients_of_the_channels(layers, regions, size):
    layout, masks = (torch.rand(3, n, *size).round().double() for n in (layers, regions))
    background, pull = torch.randn(2, 3, 3, *size).double()
    features = torch.randn(3, regions, 20).double().requires_grad_()
    decoder = SpadeDecoder(layers + 20 + 3, (12, 8, 4)).double()
    painted = (features[..., None, None] * masks[:, :, None]).sum(dim=1)
    plain = plain_spade(decoder, torch.cat([layout, painted, background], dim=1))
    ours = decoder(feature_layout(layout, masks, features, background))
    torch.testing.assert_close(ours, plain.float())
    leaves = [features, *decoder.parameters()]
    gradients = (torch.autograd.grad((drawn * pull).sum(), leaves) for drawn in (ours, plain))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-5)


def test_equation_9_paints_boxes_at_the_layouts_scale():
    assert layout()[0].tolist() == [
        [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0]],
        [[0, 0, 0, 0], [0, 1, 1, 1], [0, 1, 1, 1]],
        [[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]],  # padding
    ]


def test_equation_10_sums_features_where_boxes_overlap():
    nothing = layout()[:, :0]
    features = torch.tensor([[[2.0], [5], [100]]])
    painted = formed(feature_layout(nothing, layout(), features, nothing))
    assert painted[0, 0].tolist() == [[2, 2, 0, 0], [2, 7, 5, 5], [0, 5, 5, 5]]


@pytest.mark.parametrize(("annotated", "noisy"), [(True, slice(0, 16)), (False, slice(16, 32))])
def test_noise_covers_true_boxes_where_known_and_else_predicted_ones(annotated, noisy):
    images = torch.full((1, 3, 64, 64), 100, dtype=torch.uint8)
    left, right = objects_of([[0, 0, 32, 64]]), detections_of([[32, 0, 64, 64]])
    frames = Frames(images, None, None, None, torch.tensor([annotated]), left)
    reconstruction = Reconstruction(CanvasShape(1, 4), 0.1, 2, (32, 32), (4,), perceptual=None)
    target = images[..., :32, :32]
    condition = reconstruction.condition(
        LGCVS.__new__(LGCVS), Assessment(None, torch.ones(1, 1, 4), right), frames, target
    )
    condition = formed(condition)
    assert condition.shape[1] == 1 + 2 + 3
    background, expected = condition[:, 3:], torch.zeros(1, 3, 32, 32, dtype=bool)
    expected[..., noisy] = True
    assert torch.equal(background != standardise(target), expected)
    assert background[expected].mean().item() == pytest.approx(0, abs=0.1)
    assert background[expected].std().item() == pytest.approx(1, abs=0.1)


def test_the_loss_is_a_tenth_of_l1_lpips_and_ssim():
    reconstruction = Reconstruction(CanvasShape(1, 4), size=(32, 32), channels=(4,)).train()
    dark, light = torch.full((1, 3, 32, 32), 0.2), torch.full((1, 3, 32, 32), 0.6)
    losses = reconstruction.losses(dark, light)
    # For flat images SSIM is (2ab + C1) / (a^2 + b^2 + C1), with C1 = 0.0001.
    assert losses["reconstruction_l1"].item() == pytest.approx(0.04)
    assert losses["reconstruction_ssim"].item() == pytest.approx(0.1 * (1 - 0.2401 / 0.4001), 1e-3)
    distance = lpips.LPIPS.forward(reconstruction.perceptual.lpips, 2 * dark - 1, 2 * light - 1)
    assert losses["reconstruction_lpips"].item() == pytest.approx(0.1 * distance.item())
    assert distance > 0


@pytest.mark.slow
def test_lpips_runs_on_the_pretrained_vgg():
    distance, image = PerceptualDistance(), torch.randn(1, 3, 32, 32)
    distance.load_pretrained()
    vgg = timm.create_model("vgg16.tv_in1k", pretrained=True).features[:30]
    torch.testing.assert_close(distance.lpips.net(image)[-1], vgg(image))
