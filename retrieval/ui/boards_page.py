"""Boards: all of them, or one with its items."""

from typing import Any

from retrieval import OutfitError
from retrieval.boards.board import Board, Item
from retrieval.ui.address import Address
from retrieval.ui.workspace import Workspace, item_key


def context(workspace: Workspace, address: Address) -> dict[str, Any]:
    boards = workspace.collection.boards
    notices, board = boards.damaged(), None
    if address.get("board"):
        try:
            board = boards.current(address.get("board"))
        except OutfitError as error:
            notices.append(error.message)

    def parameters(board: Board, item: Item) -> dict[str, object]:
        """What names the item in a search: its indexed photo, or else the board's copy."""
        if hit := boards.hit(item):
            return {"photo": hit.id, "person": hit.person if hit.person > 1 else None}
        return {"photo": item_key(board, item), "box": _box_of(item)}

    return {"board": board, "notices": notices, "parameters_of": parameters}


def _box_of(item: Item) -> str | None:
    return ",".join(f"{edge:.3f}" for edge in item.box) if item.among_others else None
