"""The layers that are computed from training photos once the rest is learned."""

from collections.abc import Callable, Iterator

import torch

from retrieval.training.batches import Batch
from retrieval.training.networks.embedding import FEATURE_DIMS, pool_by_class, principal_axes
from retrieval.training.networks.parser import ParserNet


@torch.no_grad()
def calibrate(
    network: ParserNet, batches: Callable[[], Iterator[Batch]], *, distilled: bool
) -> None:
    """Without a teacher, the features are the principal axes along which garments differ."""
    network.eval()
    if not distilled:
        regions = []
        for batch in batches():
            prediction = network(*batch.inputs)
            pooled, areas = pool_by_class(prediction.heat.exp(), prediction.source)
            regions.append(pooled[:, 1:][areas[:, 1:] >= areas[:, 1:].max().clamp(max=1)])
        weight, bias = principal_axes(torch.cat(regions), FEATURE_DIMS, 0.5)
        network.projection.weight.copy_(weight[..., None, None])
        network.projection.get_parameter("bias").copy_(bias)
    predictions = (network(*batch.inputs) for batch in batches())
    measured = [network.embedding.measure(p.heat.exp(), p.features) for p in predictions]
    network.embedding.calibrate(*map(torch.cat, zip(*measured, strict=True)))
