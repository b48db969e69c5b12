"""A snapshot made searchable. Each part is read when a question first needs it."""

import threading
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from retrieval.errors import UnknownPhotoError
from retrieval.files import printable
from retrieval.parsing.colors import COLOR_NAMES
from retrieval.photos.box import Box
from retrieval.search.garment_table import DESCRIPTIONS, GarmentTable
from retrieval.search.results import Choices, Hit
from retrieval.search.vocabulary import Term, Vocabulary
from retrieval.storage.schema import as_numpy
from retrieval.storage.snapshot import DamagedFileError, Snapshot
from retrieval.storage.vectors import VectorSearch

ID_LENGTH = 16


class View:
    def __init__(self, snapshot: Snapshot, earlier: "View | None" = None) -> None:
        self.snapshot = snapshot
        self.garments = GarmentTable(snapshot)
        self.vocabulary = Vocabulary(snapshot.manifest.model.labels)
        self.allowed = lru_cache(8)(self._allowed)
        self._passing = lru_cache(32)(self._test)
        self._searches: dict[str, VectorSearch] = {}
        self._inherited: dict[str, VectorSearch] = (
            earlier._inherited | earlier._searches if earlier else {}
        )
        self._lock = threading.Lock()

    def vectors(self, space: str) -> VectorSearch:
        with self._lock:
            if space not in self._searches:
                earlier = self._inherited.pop(space, None)
                self._searches[space] = VectorSearch(self.snapshot, space, earlier)
            return self._searches[space]

    def position_of(self, photo_id: str) -> int:
        snapshot, start = self.snapshot, photo_id.encode("ascii", "replace")
        if len(start) == ID_LENGTH:
            first, second = np.frombuffer(start, np.uint64)
            for segment, offset in zip(snapshot.manifest.segments, snapshot.starts, strict=False):
                text = snapshot.column(segment, "sha256").buffers()[2]
                words = np.frombuffer(text, np.uint64, 8 * segment.rows).reshape(-1, 8)
                for place in np.flatnonzero(words[:, 0] == first):
                    if words[place, 1] == second:
                        return int(offset + place)
        raise UnknownPhotoError("That photo is not in the collection, or no longer. Pick another.")

    def hit(
        self,
        position: int,
        distance: float = 0.0,
        asked: tuple[str, ...] = (),
        copies: tuple[int, ...] = (),
    ) -> Hit:
        snapshot = self.snapshot
        garments = snapshot.value(position, DESCRIPTIONS)
        names = [garment["name"] for garment in garments]
        return Hit(
            id=snapshot.value(position, "sha256")[:ID_LENGTH],
            path=Path(snapshot.path(position)),
            distance=float(distance),
            garments=names,
            colors={garment["name"]: garment["colors"][0]["name"] for garment in garments},
            metadata=self._metadata(position),
            box=Box(*snapshot.value(position, "box")),
            shared=[name for name in asked if name in names],
            missing=[name for name in asked if name not in names],
            extra=[name for name in names if asked and name not in asked],
            copies=[Path(snapshot.path(copy)) for copy in copies],
        )

    @cached_property
    def fields(self) -> dict[str, tuple[pa.Array, np.ndarray]]:
        """For each field, its values and each photo's place among them, or -1."""
        fields = self._attribute_fields() if self.snapshot.manifest.attributes else {}
        if stored := self.snapshot.manifest.catalogue:
            from retrieval.catalogue import join as catalogue

            table, links = catalogue.load(self.snapshot, stored)
            fields |= {name: (table[name].combine_chunks(), links) for name in table.column_names}
        return fields

    @cached_property
    def suggested_conditions(self) -> list[str]:
        """`field=value` for each text field with few values."""
        texts = {
            n: v.unique().drop_null() for n, (v, _) in self.fields.items() if v.type == pa.string()
        }
        few = {
            name: sorted(values.to_pylist()) for name, values in texts.items() if len(values) <= 50
        }
        return [f"{name}={value}" for name, values in few.items() for value in values]

    @cached_property
    def choices(self) -> Choices:
        manifest = self.snapshot.manifest
        return Choices(
            garments=self.vocabulary.garments,
            colors=list(COLOR_NAMES),
            tags={},
            spaces=list(manifest.spaces),
            fields=list(self.fields),
            conditions=self.suggested_conditions,
            looks="look" in manifest.spaces,
            model=manifest.model.fingerprint,
        )

    def thumbnail(self, position: int) -> bytes | None:
        from retrieval.photos.thumbnails import thumbnail

        content_id = self.snapshot.value(position, "sha256")[:ID_LENGTH]
        return thumbnail(Path(self.snapshot.path(position)), content_id)

    def without_paths(self, message: str) -> str:
        message = printable(message).replace(printable(self.snapshot.folder), "the index")
        for source in self.snapshot.sources:
            message = message.replace(printable(source.path), "...")
        return message

    def field_name(self, name: str) -> str:
        from retrieval.catalogue.conditions import Condition

        return Condition.parse(f"{name}=", self.fields).field

    def check_sizes(self) -> None:
        """A missing or cut segment is named at once, even if this search would not touch it."""
        for segment in self.snapshot.manifest.segments:
            if not self.snapshot.has_its_size(segment.file):
                raise DamagedFileError(self.snapshot.folder / segment.file.name)

    def _metadata(self, position: int) -> dict[str, Any]:
        fields = self.fields.items()
        return {
            name: values[links[position]].as_py()
            for name, (values, links) in fields
            if links[position] >= 0
        }

    def _allowed(
        self, wearing: tuple[Term, ...], without: tuple[Term, ...], where: tuple[str, ...]
    ) -> np.ndarray:
        allowed = self.garments.wearable.copy()
        for term in wearing:
            allowed &= self.garments.confidence(term) > 0
        for term in without:
            allowed &= self.garments.confidence(term) == 0
        for text in where:
            allowed &= self._passing(text)
        return allowed

    def _test(self, text: str) -> np.ndarray:
        from retrieval.catalogue.conditions import (
            Condition,  # Arrow's compute layer is slow to import
        )

        condition = Condition.parse(text, self.fields)
        values, links = self.fields[condition.field]
        # A photo without a row is treated as one whose cell is empty.
        return condition.test(pa.concat_arrays([values, pa.nulls(1, values.type)])).take(links)

    def _attribute_fields(self) -> dict[str, tuple[pa.Array, np.ndarray]]:
        snapshot, model = self.snapshot, self.snapshot.manifest.attributes
        assert model
        parts = [snapshot.column(segment, "attributes") for segment in snapshot.manifest.segments]
        if not parts:
            return {}
        lists = pa.concat_arrays(parts)
        owners = as_numpy(lists.value_parent_indices())
        keys, values, confidences = lists.values.flatten()
        keys = keys.dictionary_encode()
        known, fields = keys.dictionary.to_pylist(), {}
        for key in model.labels:
            links = np.full(len(snapshot), -1, np.int32)
            chosen = (
                np.flatnonzero(as_numpy(keys.indices) == known.index(key))
                if key in known
                else owners[:0]
            )
            links[owners[chosen]] = np.arange(len(chosen))
            fields[key] = (values.take(chosen), links)
            fields[f"{key}_confidence"] = (
                pa.array(as_numpy(confidences)[chosen].astype(float).round(3)),
                links,
            )
        return fields
