"""What forms post. An answer may name an address to `go` to, and something to `say`."""

from collections.abc import Callable
from functools import partial

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from retrieval.search.options import OPTIONS, listed
from retrieval.ui import indexing, uploads
from retrieval.ui.address import Address
from retrieval.ui.routing import body_start, form_route, route
from retrieval.ui.workspace import Workspace

Answer = dict[str, object]
Action = Callable[[Workspace, Address], Answer | None]


def routes(workspace: Workspace) -> list[Route]:
    def answer(action: Action, form: Address) -> Response:
        return JSONResponse(action(workspace, form) or {})

    actions: dict[str, Action] = {
        "/words": _words,
        "/board": _new_board,
        "/board/save": _save,
        "/board/{board}/rename": _rename,
        "/board/{board}/note": _note,
        "/board/{board}/move": _move,
        "/board/{board}/remove": _remove,
        "/board/{board}/delete": _delete,
        "/index/update": indexing.update,
        "/index/remove": indexing.remove,
        "/index/stop": indexing.stop,
    }
    forms = [form_route(path, "POST", partial(answer, one)) for path, one in actions.items()]
    return [route("/upload", "POST", _upload), *forms]


async def _upload(request: Request) -> Response:
    content = await body_start(request, uploads.MOST_BYTES)
    name = request.query_params.get("name") or "the uploaded photo"
    return PlainTextResponse(await run_in_threadpool(uploads.keep, content, name))


def _words(workspace: Workspace, form: Address) -> Answer | None:
    """Typed words join the search as chips."""
    if not (words := form.get("words").strip()):
        return None
    address = Address.parse(form.get("address"))
    options: dict[str, object] = dict(workspace.collection.interpret(words))
    for name, value in options.items():
        if OPTIONS[name].type == list[str]:
            address = address.plus(name, *listed(value))  # type: ignore[arg-type]
        else:
            address = address.changed(**{name: value})
    return {"go": str(address), "stay": True}


def _new_board(workspace: Workspace, form: Address) -> Answer:
    board = workspace.collection.boards.create(form.get("name"))
    return {"go": str(Address("boards").changed(board=board.id))}


def _save(workspace: Workspace, form: Address) -> Answer:
    """To the board that was pressed, or else to the one that was typed."""
    boards, garment = workspace.collection.boards, form.get("garment") or None
    photo = workspace.photo(form.get("photo"), form.number("person"), form.get("box"))
    chosen = form.get("board")
    board = boards[chosen] if chosen else boards.create(form.get("name"), exist_ok=True)
    item = boards.save(board, photo.query, garment)
    return {"say": f"{'Already on' if item in board.items else 'Saved to'} {board.name}."}


def _rename(workspace: Workspace, form: Address) -> None:
    workspace.collection.boards.rename(form.get("board"), form.get("name"))


def _note(workspace: Workspace, form: Address) -> None:
    note, was = (form.get(name).replace("\r\n", "\n") for name in ("note", "was"))
    workspace.collection.boards.annotate(form.get("board"), note, form.get("item") or None, was=was)


def _move(workspace: Workspace, form: Address) -> None:
    workspace.collection.boards.move(form.get("board"), form.get("item"), form.number("place") - 1)


def _remove(workspace: Workspace, form: Address) -> Answer:
    workspace.collection.boards.remove(form.get("board"), form.get("item"))
    return {"say": "Removed from the board."}


def _delete(workspace: Workspace, form: Address) -> Answer:
    workspace.collection.boards.delete(form.get("board"))
    return {"go": str(Address("boards")), "say": "The board is deleted."}
