import numpy as np
import torch

from retrieval.datasets.lookbook import draw_figure
from retrieval.models.backbones import served_backbone
from retrieval.taxonomy import CLASSES, IGNORE
from retrieval.training.networks.siglip import SiglipEncoder
from retrieval.training.siglip_distillation import (
    SiglipDistillation,
    crops_around,
    one_garment_each,
)

COAT, HAIR = CLASSES.index("coat"), CLASSES.index("hair")
CHANNELS = {8: 3, 16: 3, 32: 3}


def test_siglip_in_torch_gives_what_the_served_graph_gives(hub):
    pixels = np.array(draw_figure(1).image.resize((224, 224)))[None]
    served = served_backbone("siglip").inputs(pixels)
    tokens, summary = SiglipEncoder(torch.device("cpu"))(torch.tensor(pixels).permute(0, 3, 1, 2))
    for ours, name in ((tokens, "tokens"), (summary, "summary")):
        assert torch.cosine_similarity(ours, torch.tensor(served[name]), dim=-1).mean() > 0.95


def test_the_crop_is_of_a_garment_or_else_of_the_whole_view():
    masks = torch.zeros(2, 64, 40, dtype=torch.uint8)
    masks[:, :16], masks[:, 48:] = HAIR, IGNORE
    masks[0, 24:40, 20:36] = COAT
    chosen = one_garment_each(masks, SiglipDistillation(None, CHANNELS, CLASSES).worn)
    assert torch.equal(chosen[0, 0] > 0, masks[0] == COAT) and chosen[1].all()
    images = (masks[:1] == COAT).float().expand(2, 3, -1, -1)
    shares = crops_around(images, chosen).mean((1, 2, 3))
    np.testing.assert_allclose(shares, [1 / 1.15**2, 0.1], atol=0.01)


def test_each_loss_reaches_the_backbone_and_falls():
    def mean_colors(crops):
        vectors = (crops.mean((2, 3)) / 255).repeat(1, 256)
        return vectors.repeat(1, 3)[:, None].expand(-1, 196, -1), vectors

    torch.manual_seed(0)
    pixels = torch.randint(256, (8, 1, 1, 3), dtype=torch.uint8).expand(-1, 64, 32, -1)
    levels = {s: torch.randn(8, 3, 64 // s, 32 // s, requires_grad=True) for s in CHANNELS}
    distillation = SiglipDistillation(mean_colors, CHANNELS, CLASSES)
    optimiser, history = torch.optim.Adam(levels.values(), 0.1), []
    for _ in range(25):
        losses = distillation(pixels, levels, torch.full((8, 32, 16), COAT, dtype=torch.uint8))
        optimiser.zero_grad()
        sum(losses.values()).backward()
        optimiser.step()
        history.append([loss.item() for loss in losses.values()])
    assert (np.array(history[-1]) < 0.99 * np.array(history[0])).all()
