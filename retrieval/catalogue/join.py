"""The user's own table, and which of its rows belongs to which photo."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

import numpy as np
import pyarrow as pa

from retrieval.catalogue.fields import typed_columns
from retrieval.catalogue.report import JoinReport
from retrieval.errors import OutfitError
from retrieval.files import printable
from retrieval.photos.formats import PHOTO_SUFFIXES
from retrieval.progress import Progress
from retrieval.storage.manifest import StoredCatalogue
from retrieval.storage.schema import as_numpy
from retrieval.storage.snapshot import DamagedFileError, Snapshot
from retrieval.tables import TextTable, read_table

if TYPE_CHECKING:
    from retrieval.storage.writer import Store

KEY_COLUMN = "__key__"  # the key as it was written, beside the typed columns
_REMEDY = "Give the table again with `outfit index --metadata FILE`"


@dataclass(frozen=True)
class Catalogue:
    table: TextTable
    key: str | None


def read_catalogue(path: Path, key: str | None) -> Catalogue:
    table = read_table(path)
    return Catalogue(table, table.find(key) if key else None)


def with_key(catalogue: Catalogue, paths: Sequence[str]) -> Catalogue:
    """The key column is the one that names the most photos."""
    table = catalogue.table
    names = {name for path in paths for name in _names_of(path)}
    candidates = [catalogue.key] if catalogue.key else list(table.columns)
    hits = {
        c: {key for key in map(_normal, set(table.columns[c])) if _known_end(key, names)}
        for c in candidates
    }
    best, *others = sorted(candidates, key=lambda column: -len(hits[column]))
    if not hits[best]:
        example = printable(os.path.basename(paths[0])) if paths else "look.jpg"
        subject = f"the column '{best}'" if catalogue.key else "any column"
        raise OutfitError(
            f"{table.path}: no photo is named in {subject}. A column should hold relative paths, "
            f"file names or stems, such as {example}; name it with --key."
        )

    def links(column: str) -> list[int]:
        return list(join(paths, table.columns[column], column)[0])

    for other in others:
        if len(hits[other]) == len(hits[best]) and links(other) != links(best):
            raise OutfitError(
                f"{table.path}: both '{best}' and '{other}' name the photos. Choose one with --key."
            )
    return replace(catalogue, key=best)


def join(paths: Sequence[str], keys: Sequence[str], key: str) -> tuple[np.ndarray, JoinReport]:
    """For each photo, its row in the table or -1. The most specific key wins.

    A key is ambiguous, and joins nothing, when two rows share it or it fits photos in two folders.
    """
    photos_by_name = defaultdict(list)
    for position, path in enumerate(paths):
        for name in _names_of(path):
            photos_by_name[name].append(position)
    claims: dict[int, list[tuple[tuple[int, ...], int]]] = defaultdict(list)
    ambiguous, unused = set(), []
    # Where the table's folders are the photos' folders, `sale/1.jpg` is not `new/1.jpg`.
    same_folders = any(
        "/" in _known_end(_normal(k), photos_by_name) for k in keys if "/" in _normal(k)
    )
    for row, written in enumerate(keys):
        name = _known_end(_normal(written), photos_by_name)
        misplaced = same_folders and "/" in _normal(written) and "/" not in name
        photos = photos_by_name[name] if name and not misplaced else []
        if len(photos) > 1:  # names that differ in letter case alone
            exact = [n for n in photos if written in (Path(paths[n]).name, Path(paths[n]).stem)]
            photos = exact or photos
        if len({os.path.dirname(paths[n]) for n in photos}) > 1:
            ambiguous.add(written)
        elif not photos:
            unused.append(written)
        else:
            for position in photos:
                claims[position].append(((name.count("/"), len(name)), row))
    links = np.full(len(paths), -1, np.int32)
    for position, claimed in claims.items():
        rows = [row for precision, row in claimed if precision == max(claimed)[0]]
        if len(rows) == 1:
            links[position] = rows[0]
        else:
            ambiguous.update(keys[row] for row in rows)
    alone = [paths[position] for position in np.flatnonzero(links < 0).tolist()]
    return links, JoinReport(key, len(paths) - len(alone), alone, unused, sorted(ambiguous))


def relink(store: "Store", given: Catalogue | None, progress: Progress) -> JoinReport | None:
    """Store a new table, or join the stored one to rows that have changed."""
    snapshot, stored = store.snapshot(), store.manifest.catalogue
    if given and given.key:
        table = _typed(given.table, given.key)
        file, key = store.put_table("metadata", table), given.key
    elif stored is None or (
        stored.linked_at == store.manifest.revision and snapshot.intact(stored.links)
    ):
        return None
    elif not snapshot.intact(stored.tables["metadata"]):
        progress.note(str(DamagedFileError(store.folder / stored.tables["metadata"].name, _REMEDY)))
        return None
    else:
        table, file, key = (
            snapshot.table(stored.tables["metadata"], [KEY_COLUMN]),
            stored.tables["metadata"],
            stored.settings["key"],
        )
    links, report = join(snapshot.paths(), table[KEY_COLUMN].to_pylist(), key)
    links_file = store.put_table("links", pa.table({"row": snapshot.rows, "metadata_row": links}))
    store.change(
        catalogue=StoredCatalogue(
            {"metadata": file}, {"key": key}, links_file, store.manifest.revision
        )
    )
    return report


def load(snapshot: Snapshot, stored: StoredCatalogue) -> tuple[pa.Table, np.ndarray]:
    """The stored table, and each photo's row in it or -1."""
    if not snapshot.intact(stored.tables["metadata"]):
        raise DamagedFileError(snapshot.folder / stored.tables["metadata"].name, _REMEDY)
    table = snapshot.table(stored.tables["metadata"])
    if stored.linked_at == snapshot.manifest.revision and snapshot.intact(stored.links):
        links = as_numpy(snapshot.table(stored.links)["metadata_row"])
    else:  # a run is under way, or was cut short
        links, _ = join(snapshot.paths(), table[KEY_COLUMN].to_pylist(), stored.settings["key"])
    return table.drop_columns(KEY_COLUMN), links


def _typed(table: TextTable, key: str) -> pa.Table:
    """Rows that are repeated whole count once, so they do not make their key ambiguous."""
    rows = dict.fromkeys(zip(*table.columns.values(), strict=True))
    columns = {name: [row[place] for row in rows] for place, name in enumerate(table.columns)}
    typed = typed_columns(replace(table, columns=columns))
    return pa.table(typed | {KEY_COLUMN: pa.array(columns[key], pa.string())})


def _normal(name: str) -> str:
    if name.startswith(("http://", "https://")):
        name = unquote(urlsplit(name.replace("[", "%5B").replace("]", "%5D")).path)
    return (
        unicodedata.normalize("NFKC", name)
        .casefold()
        .replace("\\", "/")
        .removeprefix("./")
        .strip("/")
    )


def _names_of(path: str) -> Iterator[str]:
    """Each ending of the path, of up to six parts, with and without the extension."""
    parts = _normal(path).split("/")[-6:]
    for start in range(len(parts)):
        yield (name := "/".join(parts[start:]))
        if (stem := os.path.splitext(name)[0]) != name:
            yield stem


def _known_end(key: str, names: Container[str]) -> str:
    """The longest ending of the key that names a photo, for a table made on another machine.

    The extension may differ, since photos get converted.
    """
    stem, suffix = os.path.splitext(key)
    for whole in (key, stem) if suffix in PHOTO_SUFFIXES else (key,):
        parts = whole.split("/")
        for start in range(len(parts)):
            if (name := "/".join(parts[start:])) in names:
                return name
    return ""
