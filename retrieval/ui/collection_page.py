"""Collection: counts that lead to their photos, time, the map, duplicates, and the sources."""

from typing import Any

from retrieval import OutfitError
from retrieval.ui.address import Address
from retrieval.ui.workspace import Workspace

TABS = {
    "counts": "Counts",
    "time": "Over time",
    "map": "Map of looks",
    "duplicates": "Duplicates",
    "sources": "Folders and feeds",
}
_PAGE_SIZE = 48
_SKIPPED_PAGE_SIZE = 100


def context(workspace: Workspace, address: Address) -> dict[str, Any]:
    collection, tab, page = (
        workspace.collection,
        address.get("tab", "counts"),
        address.number("page"),
    )
    overview, shown = collection.overview(), dict[str, Any]()

    def paged(items: Any, size: int) -> dict[str, Any]:
        return {
            "items": items[(page - 1) * size : page * size],
            "total": len(items),
            "more": page * size < len(items),
        }

    if tab == "photos":
        hits = overview.photos(address.get("by", "all"), address.get("is"), address.get("in"))
        shown = paged(hits, _PAGE_SIZE)
    elif tab == "duplicates":
        found = workspace.slow_calls.outcome((overview, tab), lambda: overview.duplicates)
        shown = {"found": found, **paged(found.value or [], _PAGE_SIZE // 2)}
    elif tab == "map":
        shown = {"found": workspace.slow_calls.outcome((overview, tab), lambda: overview.map)}
    elif tab == "sources":
        shown = {"sources": collection.sources(), **paged(overview.skipped, _SKIPPED_PAGE_SIZE)}
        if not (workspace.job and workspace.job.running):  # it reads every file of the index
            shown["info"] = workspace.slow_calls.outcome((overview, tab), collection.info)
    elif tab not in TABS:
        raise OutfitError(f"The Collection page has no tab '{tab}'.")
    return {"overview": overview, "tabs": TABS, "tab": tab, "page": page, **shown}
