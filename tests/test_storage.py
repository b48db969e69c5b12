"""The tables and spaces, against plain records. No network runs here."""

import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from retrieval.ingest.sync import settle
from retrieval.models.spaces import unit
from retrieval.parsing.colors import Color
from retrieval.parsing.outfit import APPEARANCE_DIMS, Attribute, Garment
from retrieval.photos.box import Box
from retrieval.photos.walk import PhotoFile
from retrieval.progress import SILENT
from retrieval.storage import segments
from retrieval.storage.manifest import Space, StoredModel
from retrieval.storage.rows import Person, Record, copied_rows, rows_of
from retrieval.storage.snapshot import Snapshot
from retrieval.storage.vectors import VectorSearch
from retrieval.storage.writer import writing

SPACES = {"outfit": Space("people", 8, "a"), "look": Space("garments", 4, "b")}
COLORS = (Color("red", (50.0, 60.0, 40.0), 0.75), Color("blue", (30.0, 10.0, -50.0), 0.25))
TAGS = (Attribute("pattern", "striped", 0.5), Attribute("type", "polo", 0.75))


def record(seed):
    """One to three people, each with up to three garments, each with up to two tags."""
    random = np.random.default_rng(seed)

    def garment(name):
        colors = COLORS[: random.integers(1, 3)] if name else ()
        blank, look = np.zeros(APPEARANCE_DIMS, np.float16), unit(random.normal(size=4))
        return Garment(
            name, 0.5, 0.25, colors, blank, Box(0, 0.5), look, TAGS[: random.integers(3)]
        )

    def person():
        names = ["coat", "pants", "hat"][: random.integers(4)] or [""]
        vectors = {"outfit": unit(random.normal(size=8))}
        return Person(Box(0.25), any(names), tuple(map(garment, names)), vectors)

    people = tuple(person() for _ in range(random.integers(1, 4)))
    taken = datetime(2020, 1, 1) + timedelta(seed) if seed % 2 else None
    return Record(None, f"{seed:064x}", bytes(108), (4, 6), taken, people, {}, ())


def described(garment):
    return garment.name, garment.colors, garment.box, garment.tags, garment.look.tolist()


def start(store):
    store.start(StoredModel("none", "", store.files.put_model({}), []), SPACES)
    store.add_source("/photos", whole=True)


def append(store, rows):
    first = store.manifest.next_rows.get("photos", 0)
    files = [PhotoFile(f"/photos/{first + n}.jpg", 1, 1) for n in range(len(rows.tables["photos"]))]
    store.append(rows.placed(files, store.places_of([file.path for file in files])))


def assert_holds(snapshot, records):
    people = [person for stored in records for person in stored.people]
    garments = [garment for person in people for garment in person.garments]
    assert list(snapshot.hashes(range(len(snapshot))).values()) == [r.sha256 for r in records]
    assert snapshot.photos.arrow("captured").to_pylist() == [r.captured for r in records]
    for table, sizes in (
        (snapshot.people, [len(stored.people) for stored in records]),
        (snapshot.garments, [len(person.garments) for person in people]),
        (snapshot.tags, [len(garment.tags) for garment in garments]),
    ):
        assert table.parents.tolist() == np.repeat(np.arange(len(sizes)), sizes or 0).tolist()
        assert [table.parent(n) for n in range(len(table))] == table.parents.tolist()
        assert [len(table.children(n)) for n in range(len(sizes))] == sizes
    names = snapshot.garments.categories("name")
    assert [names.names[code] for code in names.codes] == [garment.name for garment in garments]
    for position, person in enumerate(people):
        worn = [described(garment) for garment in person.garments if garment.name]
        assert list(map(described, snapshot.garments_of(position))) == worn
    bare = [n for n, stored in enumerate(records) if not any(p.worn for p in stored.people)]
    assert snapshot.without_garments().tolist() == bare
    for space, wanted in (
        ("outfit", [person.vectors["outfit"] for person in people]),
        ("look", [garment.look for garment in garments]),
    ):
        search, everything = VectorSearch(snapshot, space), np.ones(len(wanted), bool)
        assert sum(part.rows for part in snapshot.spaces[space].vectors) == len(wanted)
        for found in (search.vectors, lambda at, space=space: snapshot.vectors_at(space, at)):
            assert found(np.arange(len(wanted))).tolist() == [v.tolist() for v in wanted]
        if wanted:
            positions, _ = search.nearest(wanted[-1], 999, everything)
            assert sorted(positions) == list(range(len(wanted)))
            assert (wanted[positions[0]] == wanted[-1]).all()


STEPS = st.tuples(
    st.sampled_from(["add", "add", "drop", "copy", "settle"]),
    st.lists(st.integers(0, 99), min_size=1, max_size=5),
)


@settings(max_examples=15)
@given(steps=st.lists(STEPS, min_size=3, max_size=7))
@patch.multiple(segments, SEGMENT_PHOTOS=8, VECTOR_FILE_BYTES=320)
def test_every_photo_keeps_its_people_garments_tags_and_vectors(steps):
    folder, records = Path(tempfile.mkdtemp()), []
    with writing(folder) as store:
        start(store)
        for step, numbers in steps:
            snapshot = store.snapshot()
            if step == "add":
                records += (added := list(map(record, numbers)))
                append(store, rows_of(added, SPACES))
            elif step == "drop" and records:
                gone = {number % len(records) for number in numbers}
                store.drop(snapshot.photos.rows[list(gone)])
                records = [stored for n, stored in enumerate(records) if n not in gone]
            elif step == "copy" and records:
                offsets = np.array(numbers) % snapshot.photos.starts[1]
                records += [records[offset] for offset in offsets]
                append(store, copied_rows(snapshot, 0, offsets))
            settle(store, None, SILENT) if step == "settle" else store.commit()
            assert_holds(Snapshot.open(folder), records)
    shutil.rmtree(folder)


def test_pandas_reads_and_joins_the_tables(tmp_path):
    records = list(map(record, range(6)))
    with writing(tmp_path) as store:
        start(store)
        for stored in records:
            append(store, rows_of([stored], SPACES))
            store.commit()
    (photos,), (people,), (garments,) = (
        map(pd.read_parquet, tmp_path.glob(f"{table}-*.parquet"))
        for table in ("photos", "people", "garments")
    )
    joined = garments.merge(people, left_on="person", right_on="row").merge(
        photos, left_on="photo", right_on="row"
    )
    wanted = [(r.sha256, g.name) for r in records for person in r.people for g in person.garments]
    assert list(zip(joined.sha256, joined.name, strict=True)) == wanted
