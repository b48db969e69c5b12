"""`outfit compare`: how well each embedding finds the same outfit in a labelled data set."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from retrieval.datasets import Example, open_dataset
from retrieval.errors import OutfitError
from retrieval.evaluation.embeddings import embed, title_of
from retrieval.evaluation.metrics import Estimate, Ranking, estimate, rank
from retrieval.parallel import usable_cores
from retrieval.progress import Progress
from retrieval.taxonomy import CLASSES, OUTFIT_CLASSES

DEFAULT_EMBEDDINGS = (
    "fast", "best", "fast:encoder", "vgg-fc7", "siglip", "siglip-zero-shot", "siglip-probe",
)  # fmt: skip


@dataclass(frozen=True)
class Result:
    name: str
    ndcg_at_10: Estimate | None
    exact_at_5: Estimate | None
    photos_per_second: float | None
    bytes_per_photo: int
    ndcg_by_garment: dict[str, float]  # over the queries that show it


@dataclass(frozen=True)
class Comparison:
    dataset: str
    split: str
    examples: list[Example]
    outfits: np.ndarray  # (N, 12)
    results: list[Result]
    rankings: list[Ranking]

    def as_json(self) -> dict[str, Any]:
        about = {"dataset": self.dataset, "split": self.split, "photos": len(self.examples)}
        return about | {"cores": usable_cores(), "results": list(map(asdict, self.results))}


def compare(
    folder: Path, names: Sequence[str], split: str, probe_folder: Path | None, progress: Progress
) -> Comparison:
    dataset = open_dataset(folder)
    dataset.relabelled(CLASSES).report_unmapped(progress)
    probe_data = open_dataset(probe_folder) if probe_folder else dataset
    labelled = [(example, dataset.outfit(example)) for example in dataset.required_split(split)]
    examples = [example for example, outfit in labelled if outfit.any()]
    outfits = np.array([outfit for _, outfit in labelled if outfit.any()])
    if len(examples) < 2:
        raise OutfitError(
            f"{folder} has fewer than two {split} photos that show any of: "
            f"{', '.join(OUTFIT_CLASSES)}. Check its labels, or choose another --split."
        )
    probe_is_fair = probe_folder or split in ("val", "test")
    names = names or [n for n in DEFAULT_EMBEDDINGS if probe_is_fair or n != "siglip-probe"]
    results, rankings = [], []
    for name in dict.fromkeys(names):
        embedded = embed(name, examples, probe_data, progress)
        rankings.append(ranking := rank(embedded.vectors, outfits))
        scored = ~np.isnan(ranking.ndcg)
        by_garment = {
            garment: float(ranking.ndcg[shown & scored].mean())
            for garment, shown in zip(OUTFIT_CLASSES, outfits.T, strict=True)
            if (shown & scored).any()
        }
        scores = (estimate(ranking.ndcg), estimate(ranking.exact))
        results.append(
            Result(
                title_of(name),
                *scores,
                embedded.photos_per_second,
                embedded.vectors[0].nbytes,
                by_garment,
            )
        )
    return Comparison(dataset.name, split, examples, outfits, results, rankings)
