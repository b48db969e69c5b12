"""Quick scores on the validation split while a parser trains."""

from collections.abc import Iterable

import numpy as np
import torch
from torch.nn import functional

from retrieval.evaluation.metrics import confusion, parsing_scores, rank
from retrieval.parsing.signature import SIGNATURE_DIMS
from retrieval.taxonomy import IGNORE
from retrieval.training.batches import Batch
from retrieval.training.losses import tag_loss
from retrieval.training.networks.parser import ParserNet


@torch.no_grad()
def validate(network: ParserNet, batches: Iterable[Batch], outfits: np.ndarray) -> dict[str, float]:
    """nDCG is by the garment set alone, since the look is calibrated only at the end."""
    network.eval()
    classes, vectors, confusions, losses = len(network.config.labels), [], [], []
    for inputs, targets in batches:
        prediction = network(*inputs)
        heat = prediction.heat
        vectors.append(network.embedding(prediction.logits, heat.exp(), prediction.features)[0])
        losses.append(tag_loss(prediction, targets.tags).item())
        masks = functional.interpolate(heat, targets.masks.shape[1:], mode="bilinear").argmax(1)
        pairs = zip(targets.masks.cpu().numpy(), masks.cpu().numpy(), strict=True)
        confusions += [confusion(t, p, classes) for t, p in pairs if (t != IGNORE).any()]
    scores = {"val tag loss": float(np.mean(losses))} if losses else {}
    if confusions:
        scores["val outfit IoU"] = parsing_scores(np.array(confusions)).outfit_iou
    if (dressed := outfits.any(axis=1)).sum() > 10:
        sets = torch.cat(vectors).cpu().numpy()[dressed, :SIGNATURE_DIMS]
        padding = np.diag(np.sqrt(np.maximum(0, 1 - (sets**2).sum(axis=1))))
        ranking = rank(np.hstack([sets, padding]), outfits[dressed])
        scores["val nDCG@10"] = float(np.nanmean(ranking.ndcg))
    return scores
