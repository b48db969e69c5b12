import errno
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from retrieval import Collection, OutfitError
from retrieval.collection import update_index
from retrieval.datasets.lookbook import draw_figure
from retrieval.ingest import apply, embedder
from retrieval.storage.writer import writing
from tests.conftest import WARDROBE

COUNT = len(WARDROBE)


@pytest.fixture
def index(photos, tmp_path):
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
        copy, calls = shutil.copytree(index, tmp_path / f"copy-{failures}"), iter(range(failures))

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
        failures += 1
    assert failures > 8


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


def test_a_damaged_model_copy_is_named_and_restored(index, photos):
    overwrite(next(index.glob("model-*/model.onnx")), 100_000)
    draw_figure(81).image.save(photos / "new.jpg")
    looks = Collection.open(index)
    for attempt in (lambda: looks.search(photos / "new.jpg"), looks.check):
        with pytest.raises(OutfitError, match="repair"):
            attempt()
    assert looks.add().embedded == 1
    assert looks.search(photos / "new.jpg")[0].name == "new.jpg"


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
