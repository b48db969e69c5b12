"""Photos and an index for `outfit demo`."""

import hashlib
import http.client
import os
import shutil
import tarfile
import tempfile
import urllib.request
from pathlib import Path
from typing import IO, cast

from retrieval.collection import update_index
from retrieval.datasets.lookbook import write_lookbook
from retrieval.progress import Progress

CCP_ARCHIVE = (
    "https://github.com/bearpaw/clothing-co-parsing/archive/"
    "fe34fb77721a9973fbae92c05f7f12b664d10110.tar.gz"
)
_CCP_PHOTOS = 2098
_PATIENCE_SECONDS = 4
_FIGURES = 240


def prepare_demo(data: Path, photos: Path | None, index: Path | None, progress: Progress) -> Path:
    """Returns the index's folder. Each set of photos has its own, so ./index is left alone."""
    photos = photos or _ccp(data, progress) or _lookbook(data, progress)
    index = index or data / f"demo-index-{hashlib.sha256(bytes(photos.resolve())).hexdigest()[:8]}"
    report = update_index(index, photos, progress)
    progress.note(f"{report.photos:,} photos of {photos} are indexed in {index}.")
    return index


def _ccp(data: Path, progress: Progress) -> Path | None:
    target = data / "ccp"
    if not target.exists():
        address = os.environ.get("OUTFIT_CCP_URL", CCP_ARCHIVE)
        data.mkdir(parents=True, exist_ok=True)
        try:
            with tempfile.TemporaryDirectory(prefix=".download-", dir=data) as scratch:
                _unpack(address, Path(scratch), progress)
                next(Path(scratch).glob("*/photos")).parent.rename(target)
        except (
            OSError,
            EOFError,
            StopIteration,
            tarfile.TarError,
            http.client.HTTPException,
        ) as error:
            progress.note(f"Could not download the sample photos from {address} ({error}).")
            return None
    return target / "photos"


def _unpack(address: str, folder: Path, progress: Progress) -> None:
    with urllib.request.urlopen(address, timeout=_PATIENCE_SECONDS) as response:
        progress.note("Downloading Clothing Co-Parsing (Yang, Luo and Lin, 2014), about 140 MB.")
        with (
            tarfile.open(fileobj=response, mode="r|gz") as archive,
            progress.task("Downloading", _CCP_PHOTOS, "photos") as task,
        ):
            for member in archive:
                # tarfile's own safe filter is missing from Debian 12's Python.
                target = (folder / member.name).resolve()
                if member.isfile() and target.is_relative_to(folder.resolve()):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(cast(IO[bytes], archive.extractfile(member)).read())
                    task.advance("/photos/" in member.name)


def _lookbook(data: Path, progress: Progress) -> Path:
    progress.note("Using drawn figures instead. For real photos, run: outfit demo --photos DIR")
    target, draft = data / "lookbook", data / ".lookbook"
    if not target.exists():
        shutil.rmtree(draft, ignore_errors=True)
        write_lookbook(draft, _FIGURES)
        draft.rename(target)
    return target / "images"
