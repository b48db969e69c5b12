"""The Collection page's forms that change the index. Each starts a job and returns at once."""

from retrieval import OutfitError
from retrieval.collection import update_index
from retrieval.files import printable
from retrieval.progress import Progress
from retrieval.ui.address import Address
from retrieval.ui.workspace import Workspace


def update(workspace: Workspace, form: Address) -> None:
    """Add or update one folder, feed or bucket; with no `source` field, update all."""
    _check_allowed(workspace)
    known, table = _known_sources(workspace), _path(form.get("table"))
    sources = [known.get(text) or _path(text) for text in form.all("source")]
    if sources == [""]:
        if not table:
            raise OutfitError("Name a folder of photos, a feed or a bucket.")
        sources = []

    def work(progress: Progress) -> list[str]:
        report = update_index(
            workspace.index,
            sources,
            progress,
            metadata=table or None,
            allow_private=bool(form.get("private")),
        )
        return [f"Done: {report.changes}.", *report.warnings()]

    workspace.start(f"Indexing {', '.join(sources) or table or 'everything'}", work)


def remove(workspace: Workspace, form: Address) -> None:
    _check_allowed(workspace)
    if not (source := _known_sources(workspace).get(form.get("source"))):
        raise OutfitError(f"{form.get('source')} is not a source of this collection, or no longer.")

    def work(_: Progress) -> list[str]:
        return [f"Done: {workspace.collection.remove(source):,} removed. The files stay."]

    workspace.start(f"Removing {source}", work)


def stop(workspace: Workspace, form: Address) -> None:
    _check_allowed(workspace)
    if workspace.job:
        workspace.job.stop()


def _known_sources(workspace: Workspace) -> dict[str, str]:
    """By the name that a page shows, which differs where the true one is not UTF-8."""
    try:
        return {printable(source.path): source.path for source in workspace.collection.sources()}
    except OutfitError:  # no index yet, or one that the sync will repair
        return {}


def _path(typed: str) -> str:
    """Windows puts quotes around a copied path."""
    return typed.strip().strip('"')


def _check_allowed(workspace: Workspace) -> None:
    if not workspace.may_index:
        raise OutfitError("The app is served to other computers, so use `outfit index` instead.")
