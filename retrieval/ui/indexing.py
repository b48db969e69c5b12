"""The Collection page's forms that change the index. Each starts a job and returns at once."""

from retrieval import OutfitError
from retrieval.collection import update_index
from retrieval.progress import Progress
from retrieval.ui.address import Address
from retrieval.ui.workspace import Workspace


def update(workspace: Workspace, form: Address) -> None:
    """Add or update one folder, feed or bucket; with no `source` field, update all."""
    _check_allowed(workspace)
    sources, table = list(map(_path, form.all("source"))), _path(form.get("table"))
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
    if (source := form.get("source")) not in [one.path for one in workspace.collection.sources()]:
        raise OutfitError(f"{source} is not a source of this collection, or no longer.")

    def work(_: Progress) -> list[str]:
        return [f"Done: {workspace.collection.remove(source):,} removed. The files stay."]

    workspace.start(f"Removing {source}", work)


def stop(workspace: Workspace, form: Address) -> None:
    _check_allowed(workspace)
    if workspace.job:
        workspace.job.stop()


def _path(typed: str) -> str:
    """Windows puts quotes around a copied path."""
    return typed.strip().strip('"')


def _check_allowed(workspace: Workspace) -> None:
    if not workspace.may_index:
        raise OutfitError("The app is served to other computers, so use `outfit index` instead.")
