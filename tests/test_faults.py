import errno
import gc
import itertools
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from retrieval import Collection, OutfitError
from retrieval.cli import app
from retrieval.collection import update_index
from retrieval.datasets.lookbook import draw_figure
from retrieval.errors import DamagedFileError
from retrieval.ingest import apply, embedder
from retrieval.storage.manifest_file import decoded
from retrieval.storage.writer import writing
from tests.conftest import WARDROBE
from tests.syncing import files_under, flip_byte, other_model, paths

COUNT = len(WARDROBE)


@pytest.fixture
def index(photos, tmp_path, parsed):
    return Collection.build(photos, tmp_path / "index").folder


def overwrite(path, place):
    with path.open("r+b") as file:
        file.seek(place)
        file.write(b"\xff" * 64)


def test_a_kill_keeps_what_was_committed_and_the_next_run_goes_on(lookbook, tmp_path):
    script = (
        "import sys; from retrieval import Collection; from retrieval.ingest import apply;"
        "apply.COMMIT_SECONDS = 0; Collection.build(sys.argv[1], sys.argv[2])"
    )
    index = tmp_path / "index"
    with subprocess.Popen([sys.executable, "-c", script, lookbook / "images", index]) as run:
        while run.poll() is None and not (
            (index / "manifest.json").exists() and len(Collection.open(index))
        ):
            time.sleep(0.005)
        run.send_signal(signal.SIGKILL)
    looks = Collection.open(index)
    kept = len(looks)
    assert 0 < kept < 40
    assert len(looks.search(k=99)) == kept
    assert looks.add().embedded == 40 - kept
    names = {path.name for path in index.iterdir()}
    manifest = looks.view().snapshot.manifest
    assert names - manifest.file_names() == {
        "manifest.json",
        f"backup-{manifest.token}.json",
        "writer.lock",
    }


def test_a_full_disk_at_any_write_leaves_a_whole_index(index, photos, tmp_path, monkeypatch):
    (photos / "red-coat.jpg").rename(photos / "renamed.jpg")
    draw_figure(80).image.save(photos / "blue-coat.jpg")
    real_fsync, failures = os.fsync, 0
    while True:
        copy, calls = (
            shutil.copytree(index, tmp_path / f"copy-{failures}", copy_function=os.link),
            iter(range(failures)),
        )

        def fsync(file, calls=calls):
            if next(calls, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            real_fsync(file)

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            try:
                update_index(copy, photos)
                break
            except OutfitError as error:
                assert "No space left" in str(error)
        assert len(Collection.open(copy).search(photos / "top-pants.jpg", k=99)) == COUNT
        assert update_index(copy, photos).photos == COUNT
        failures += 3  # a file takes two calls, so both of them get their turn
    assert failures > 30


def test_a_write_that_the_system_refuses_is_a_plain_error(index, lookbook, outfit, monkeypatch):
    # Python would keep the bytecode files that the limit cuts short, and fail on them ever after.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = outfit("index", lookbook / "images", status=1, preexec_fn=limit)
    assert "What was committed is safe" in done.stderr
    assert len(Collection.open(index)) == COUNT


def test_ctrl_c_commits_what_is_done(photos, tmp_path, monkeypatch):
    def interrupted(self, files):
        yield from self.embed(files[:3])
        raise KeyboardInterrupt

    monkeypatch.setattr(embedder.Embedder, "stream", interrupted)
    with pytest.raises(KeyboardInterrupt):
        update_index(tmp_path / "index", photos)
    assert len(Collection.open(tmp_path / "index")) == 3


def test_a_second_writer_is_refused_while_readers_go_on(index, photos, outfit):
    with writing(index):
        assert "Another process is writing" in outfit("index", photos, status=1).stderr
        assert "red-coat" in outfit("search", photos / "red-coat.jpg").stdout


def test_a_reader_survives_compaction_and_then_sees_the_new_photos(index, lookbook, monkeypatch):
    monkeypatch.setattr(apply, "COMMIT_SECONDS", 0)
    looks = Collection.open(index)
    earlier = looks.view()
    update_index(index, lookbook / "images")
    assert not (index / earlier.snapshot.manifest.segments[0].files[0].name).exists()
    assert earlier.hit(0).name == "blue-coat.jpg"
    assert len(looks.search(k=99)) == COUNT + 40


@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda p: p.write_bytes(b""), lambda p: overwrite(p, 500)]
)
def test_a_damaged_faiss_file_is_rebuilt_from_parquet(index, photos, harm):
    before = Collection.open(index).search(photos / "red-coat.jpg")
    harm(next(index.glob("*.faiss")))
    looks = Collection.open(index)
    assert looks.search(photos / "red-coat.jpg") == before
    assert looks.info()["damaged"]
    assert looks.add().embedded == 0
    assert not looks.info()["damaged"]


@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda p: os.truncate(p, 90), lambda p: overwrite(p, 30)]
)
def test_a_damaged_segment_is_named_and_embedded_again(index, photos, harm):
    harm(segment := next(index.glob("people-*")))
    looks = Collection.open(index)
    with pytest.raises(OutfitError, match=segment.name):
        looks.search(photos / "red-coat.jpg")
    assert looks.info()["damaged"] == [segment.name]
    assert looks.add().embedded == COUNT
    assert looks.search(photos / "red-coat.jpg")[0].name == "red-coat.jpg"


@pytest.mark.parametrize("kind", ["photos", "garments", "vectors", "places"])
def test_repair_brings_back_photos_that_were_named_singly(photos, tmp_path, parsed, kind):
    named = files_under(photos)[:4]
    looks = Collection.build(named, tmp_path / "index")
    os.truncate(next(looks.folder.glob(f"{kind}-*.[pj]*")), 10)
    looks.add()
    assert (paths(looks), looks.info()["damaged"]) == (named, [])


@pytest.fixture
def with_table(index, tmp_path):
    (tmp_path / "t.csv").write_text("file,price\nred-coat.jpg,3\n")
    update_index(index, [], metadata=tmp_path / "t.csv")
    return index


@pytest.mark.parametrize(
    ("pattern", "needed"),
    [
        ("manifest.json", True),
        ("model-*/model.onnx", True),
        ("model-*/model.json", True),
        ("metadata-*", True),
        ("tags-*", True),
        ("vectors-*.parquet", True),
        ("links-*", False),
        ("backup-*", False),
    ],
)
def test_a_flipped_byte_is_named_with_a_remedy_that_works(
    with_table, tmp_path, monkeypatch, pattern, needed
):
    def run(*arguments):
        return CliRunner().invoke(app, arguments)

    monkeypatch.chdir(tmp_path)
    served = Collection.open("index")
    served.check()
    flip_byte(path := next(with_table.glob(pattern)))
    name = path.relative_to(with_table).parts[0]
    with pytest.raises(DamagedFileError, match=name) if needed else nullcontext():
        served.check()
    error = run("info").exception
    assert isinstance(error, DamagedFileError) and name in error.message
    _, *command = re.findall("`(.*?)`", error.message)[0].replace("FILE", "t.csv").split()
    if command != ["index"]:
        assert name in run("index").exception.message
    assert (run(*command).exit_code, run("info").exit_code) == (0, 0)
    served.check()
    assert [hit.name for hit in served.search(where="price=3")] == ["red-coat.jpg"]


def test_no_flipped_byte_of_the_manifest_goes_unseen(index):
    path = index / "manifest.json"
    content = path.read_bytes()
    for place in range(0, len(content), 3):
        flipped = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        with pytest.raises(OutfitError):
            decoded(flipped, path)


def test_a_damaged_model_that_is_not_shipped_can_be_left_behind(photos, tmp_path, parsed):
    looks = Collection.build(photos, tmp_path / "index", model=other_model(tmp_path / "other"))
    flip_byte(next(looks.folder.glob("model-*/model.onnx")))
    with pytest.raises(DamagedFileError, match='model="fast", reembed=True'):
        looks.add()
    assert looks.add(model="fast", reembed=True).embedded == COUNT


def open_files(folder):
    links = (os.path.realpath(path) for path in Path("/proc/self/fd").iterdir())
    return {path for path in links if path.startswith(f"{folder}/")}


needs_proc = pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")


@needs_proc
def test_syncs_leave_no_deleted_file_open(index, photos):
    looks = Collection.open(index)
    gc.disable()
    try:
        for path in files_under(photos)[:4]:
            assert looks.search(path, wearing="shoes")
            os.unlink(path)
            looks.add()
        assert [path for path in open_files(index) if path.endswith("(deleted)")] == []
    finally:
        gc.enable()


@needs_proc
def test_by_the_rules_of_windows_a_sync_commits_and_leaves_no_old_rows(index, photos, monkeypatch):
    """An open file cannot be deleted, and a reader holds the manifest at every first try."""
    real_unlink, real_replace, tries = os.unlink, os.replace, itertools.count()

    def unlink(path, **options):
        if str(path) in open_files(index):
            raise PermissionError(errno.EACCES, "It is being used by another process")
        real_unlink(path, **options)

    def replace(old, new):
        if Path(new).name == "manifest.json" and next(tries) % 2 == 0:
            raise PermissionError(errno.EACCES, "Access is denied")
        real_replace(old, new)

    looks = Collection.open(index)
    looks.search(photos / "red-coat.jpg")
    (photos / "red-coat.jpg").unlink()
    monkeypatch.setattr(os, "unlink", unlink)
    monkeypatch.setattr(os, "replace", replace)
    assert looks.add().removed == 1
    assert [len(pd.read_parquet(path)) for path in index.glob("photos-*")] == [COUNT - 1]
    assert len(list(index.glob("*.faiss"))) == len(looks.info()["spaces"])


@pytest.mark.parametrize(
    ("change", "cause"), [({"format": 3}, "Upgrade"), ({"kind": "x"}, "not outfit")]
)
def test_a_newer_or_foreign_manifest_is_refused_and_left_alone(index, photos, change, cause):
    manifest = index / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    before = sorted(index.iterdir())
    for attempt in (lambda: Collection.open(index), lambda: update_index(index, photos)):
        with pytest.raises(OutfitError, match=cause):
            attempt()
    assert sorted(index.iterdir()) == before


def test_without_a_gpu_cuda_is_refused_clearly(photos, tmp_path, monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(OutfitError, match="onnxruntime-gpu"):
        update_index(tmp_path / "index", photos, device="cuda")
