"""`outfit compare` on a shop's photos: the product's own search beside whole-photo embeddings."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from retrieval.errors import OutfitError
from retrieval.evaluation.embeddings import OUTFIT_ONLY, embed_photos, title_of
from retrieval.evaluation.metrics import Estimate, estimate
from retrieval.evaluation.reports import Report, Thumbnails, sampled
from retrieval.evaluation.shop_engines import embedding_engine, product_engine
from retrieval.evaluation.shop_tasks import Results, Trial, score_folder, tasks_of
from retrieval.evaluation.spaces import model_named
from retrieval.models.spaces import unit
from retrieval.models.text import embed_texts
from retrieval.parsing.parser import Parser
from retrieval.progress import Progress

DEFAULT_EMBEDDINGS = ("fast", "best", "siglip", "siglip2")
RULE = "A query that is refused or finds nothing counts as a miss. A dash: it reads no words."


@dataclass(frozen=True)
class ShopComparison:
    dataset: str
    split: str
    trials: list[tuple[str, Results]]  # by embedding
    scores: list[dict[str, Estimate]]  # in the same order, by task

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(task for scores in self.scores for task in scores))

    def as_json(self) -> dict[str, Any]:
        results = [
            {"name": name, "tasks": {task: asdict(score) for task, score in scores.items()}}
            for (name, _), scores in zip(self.trials, self.scores, strict=True)
        ]
        return {"dataset": self.dataset, "split": self.split, "results": results}


def holds_shop_tasks(folder: Path) -> bool:
    """A folder with masks is a parsing data set, whatever its photos are called."""
    return not (folder / "masks").is_dir() and tasks_of(folder) is not None


def compare(folder: Path, names: Sequence[str], split: str, progress: Progress) -> ShopComparison:
    if misplaced := [name for name in names if name in OUTFIT_ONLY]:
        raise OutfitError(f"{misplaced[0]} tells outfits apart, not products. Use siglip instead.")

    def run(name: str) -> Results:
        if model := model_named(name):
            if "look" not in Parser(model).spaces:
                raise OutfitError(f"The model {name} gives no look vectors. Leave it out.")
            return score_folder(folder, split, product_engine(model, progress))
        reads_words = name == "siglip"
        engine = embedding_engine(
            lambda photos: unit(embed_photos(name, photos, progress).vectors),
            embed_texts if reads_words else None,
        )
        return score_folder(folder, split, engine, words=reads_words)

    trials = [(title_of(name), run(name)) for name in dict.fromkeys(names or DEFAULT_EMBEDDINGS)]
    scores = [
        {
            task: score
            for task, tried in results.items()
            if (score := estimate(np.array([trial.score for trial in tried], float)))
        }
        for _, results in trials
    ]
    if not any(scores):
        raise OutfitError(f"{folder} is searched by words. Choose fast, best, a model or siglip.")
    return ShopComparison(folder.resolve().name, split, trials, scores)


def summary_table(comparison: ShopComparison) -> tuple[list[str], list[list[str]]]:
    counts = {task: score.queries for scores in comparison.scores for task, score in scores.items()}
    header = [f"{task}, {counts[task]:,} queries (95%)" for task in comparison.tasks]
    rows = [
        [name, *(str(scores.get(task, "-")) for task in comparison.tasks)]
        for (name, _), scores in zip(comparison.trials, comparison.scores, strict=True)
    ]
    return ["embedding", *header], rows


def write(comparison: ShopComparison, report: Report) -> None:
    thumbnails = Thumbnails()

    def tile(photo: Path, match: str = "") -> dict[str, Any]:
        return {"photo": thumbnails.number(photo), "caption": photo.stem, "match": match}

    def hits(trial: Trial) -> list[dict[str, Any]]:
        pairs = zip(trial.hits, trial.right, strict=True)
        return [tile(hit, "exact" if right else "off") for hit, right in pairs][:5]

    def queries(task: str) -> list[dict[str, Any]]:
        answers = [(name, results[task]) for name, results in comparison.trials if task in results]
        if not any(trial.hits for _, trials in answers for trial in trials):
            return []  # a task that names what a photo shows, rather than searches
        asked = [trial.query for trial in answers[0][1]]
        return [
            {
                "query": tile(query) if isinstance(query := asked[n], Path) else {"caption": query},
                "rows": [(name, hits(trials[n])) for name, trials in answers],
            }
            for n in sampled(len(asked))
        ]

    report.write(
        "compare_shop",
        comparison.as_json(),
        rule=RULE,
        summary=summary_table(comparison),
        sections={task: entries for task in comparison.tasks if (entries := queries(task))},
        photos=thumbnails.addresses,
    )
