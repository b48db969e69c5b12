"""One contract for every backbone."""

import pytest
import torch

from retrieval.models.backbones import served_backbone
from retrieval.models.config import ModelConfig
from retrieval.taxonomy import CLASSES
from retrieval.training.export import ServedParser
from retrieval.training.networks.backbones import backbone_type
from retrieval.training.networks.layers import PrepaddedConv
from retrieval.training.networks.parser import ParserNet


@pytest.mark.parametrize("name", ["mobilenetv3_small_050", "resnet10t", "vgg11", "siglip"])
def test_every_backbone_serves_the_same_parser(name):
    width, height = size = backbone_type(name).input_size(None, (64, 96))
    network = ParserNet(ModelConfig("test", CLASSES, name, size, 0.6, detects=True)).eval()
    backbone, served = network.backbone, served_backbone(name)
    inputs = {"pixels": torch.randint(256, (1, height, width, 3), dtype=torch.uint8)}
    inputs |= {key: torch.randn(1, *shape) for key, shape in served.shapes.items()}
    with torch.no_grad():
        pyramid, exported = backbone(*inputs.values()), ServedParser(network)
        outputs = dict(zip(exported.outputs, exported(*inputs.values()), strict=True))

    assert {4, 8, 16} <= set(backbone.channels)
    for stride, channels in backbone.channels.items():
        assert pyramid.levels[stride].shape == (1, channels, height // stride, width // stride)
    assert pyramid.summary.shape == (1, backbone.summary_channels)
    assert outputs["heat"].shape == (1, height // 4, width // 4, len(CLASSES))
    assert outputs["people"].shape == (1, height // 8, width // 8, 5)
    assert outputs["vector"].norm() == pytest.approx(1, abs=1e-4)
    coarsest = served.levels({key: value[0].numpy() for key, value in (inputs | outputs).items()})[
        -1
    ]
    assert torch.equal(torch.tensor(coarsest), pyramid.levels[max(backbone.channels)][0])

    backbone.freeze_early_layers()
    assert any(parameter.requires_grad for parameter in backbone.parameters())


def test_padding_beforehand_changes_no_value():
    conv, maps = PrepaddedConv(4, 4, 5, padding=2, groups=4), torch.randn(2, 4, 8, 5)
    torch.testing.assert_close(conv.train()(maps), conv.eval()(maps))
