"""The index's own copies of the weights that filled it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from retrieval.errors import DamagedFileError, OutfitError
from retrieval.models.config import SHIPPED_MODELS, WEIGHTS_FOLDER
from retrieval.parsing.parser import Parser
from retrieval.storage.manifest import StoredModel
from retrieval.storage.manifest_file import MANIFEST_FILE, read_manifest
from retrieval.storage.schema import ForeignIndexError


def stored_parser(folder: Path, model: StoredModel) -> Parser:
    if parser := _parser_if_same(folder / model.folder, model):
        return parser
    if shipped_twin(model):
        raise DamagedFileError(folder / model.folder)
    other = model.name if model.name in SHIPPED_MODELS else "fast"
    raise DamagedFileError(
        folder / model.folder,
        f"Run `outfit index --model {other} --reembed`, or name a copy of the same weights "
        "with --model",
    )


@contextmanager
def loading_parser(folder: Path) -> Iterator[Parser | None]:
    """The index's parser, which loads during the block. Any fault is left for its first use."""
    parser = None
    with suppress(OutfitError, OSError):
        parser = stored_parser(folder, read_manifest(folder / MANIFEST_FILE).model)
    with ThreadPoolExecutor(1) as pool:
        if parser and not parser.backbone.slow:  # that might begin with a download
            pool.submit(parser.load)
        yield parser


def shipped_twin(model: StoredModel) -> Parser | None:
    """The shipped model that has the very same files, from which a damaged copy is restored."""
    twins = (_parser_if_same(shipped, model) for shipped in sorted(WEIGHTS_FOLDER.iterdir()))
    return next(filter(None, twins), None)


def stored_attributes(folder: Path, model: StoredModel) -> Path | str:
    """What opens the index's attribute model: its folder, or the built-in one's name."""
    from retrieval.attributes.model import BUILT_IN, open_attribute_model  # searches do without

    if not model.folder:
        if model.name != BUILT_IN:
            raise ForeignIndexError(folder, f"takes its attributes from {model.name!r}")
        return model.name
    with suppress(OutfitError, OSError):
        if open_attribute_model(folder / model.folder).fingerprint == model.fingerprint:
            return folder.resolve() / model.folder
    remedy = "Give the model again with `outfit index --attributes MODEL`"
    raise DamagedFileError(folder / model.folder, remedy)


def _parser_if_same(folder: Path, model: StoredModel) -> Parser | None:
    with suppress(OutfitError, OSError, LookupError, ValueError, TypeError):  # any model.json
        if (parser := Parser(folder)).fingerprint == model.fingerprint:
            return parser
    return None
