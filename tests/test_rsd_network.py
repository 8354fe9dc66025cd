"""The CNN-LSTM is causal, and is torchvision's AlexNet where the paper says so."""

import pytest
import torch
from torchvision.models import alexnet

from surgsafe.backbone import standardise
from surgsafe.rsd.alexnet import AlexNet
from surgsafe.rsd.network import SequenceNetwork


def network_of(stride):
    cnn = AlexNet("random", (4, 4, 4, 4, 8), grid=1, width=8, colour_jitter=0.3)
    return SequenceNetwork(cnn, hidden=6, stride=stride, with_clock=True).eval()


@pytest.fixture
def frames():
    return torch.randint(256, (23, 3, 64, 64), dtype=torch.uint8)


def outputs(network, frames, chunk):
    memory, parts = None, []
    for seconds in torch.arange(len(frames)).split(chunk):
        part, memory = network(frames[seconds], seconds, memory)
        parts.append(part)
    return torch.cat(parts)


@pytest.mark.parametrize("stride", [1, 5])
@pytest.mark.parametrize("chunk", [1, 3, 5, 12])
def test_neither_chunk_size_nor_later_frames_change_an_estimate(frames, stride, chunk):
    network = network_of(stride)
    torch.testing.assert_close(
        outputs(network, frames[:17], chunk), outputs(network, frames, 23)[:17]
    )


def test_each_stream_sees_what_training_would(frames):
    network, seconds = network_of(stride=5), torch.arange(2, 23, 5)
    everything = outputs(network, frames, 23)
    network.training = True  # one stream, but still no dropout
    torch.testing.assert_close(network(frames[seconds], seconds)[0], everything[seconds])


def test_earlier_frames_and_the_clock_count(frames):
    network, seconds = network_of(stride=1), torch.arange(3)
    before = network(frames[:3], seconds)[0][-1]
    assert not torch.equal(network(frames[[9, 1, 2]], seconds)[0][-1], before)
    assert not torch.equal(network(frames[:3], seconds + 600)[0][-1], before)


@torch.no_grad()
def test_the_full_size_cnn_is_torchvisions_up_to_fc2(tmp_path):
    source = alexnet().eval()
    torch.save(source.state_dict(), tmp_path / "alexnet.pth")
    cnn, frames = AlexNet(tmp_path / "alexnet.pth").eval(), torch.randint(256, (2, 3, 224, 224))
    cnn.load_pretrained()
    source.classifier = source.classifier[:-1]
    expected = source(standardise(frames))
    torch.testing.assert_close(cnn(frames), expected)
    torch.testing.assert_close(cnn(cnn(frames, stop=4), start=4), expected)
