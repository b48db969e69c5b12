"""The boards of one index. Each change is made under a lock, to the board as it is on disk."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from msgspec.structs import replace

from retrieval.boards.board import Board, Item
from retrieval.errors import OutfitError
from retrieval.files import write_atomically

MOST_ITEMS = 500
LONGEST_NAME = 100
LONGEST_NOTE = 2_000
_LOCK_SECONDS = 10
_PICTURES = ".pictures"  # hidden, so that an index inside its photo folder does not index them

BoardRef = Board | str  # a board, its id or its name


class BoardStore:
    def __init__(self, index: Path) -> None:
        self.folder = index.resolve() / "boards"

    def __iter__(self) -> Iterator[Board]:
        """By name. A damaged board is left out here, and named by `damaged`."""
        boards = (board for board in self._read_all() if isinstance(board, Board))
        return iter(sorted(boards, key=lambda board: board.name.casefold()))

    def __getitem__(self, board: BoardRef) -> Board:
        wanted = board.id if isinstance(board, Board) else board
        if found := self._named(wanted):
            return found
        raise OutfitError(f"There is no board '{wanted}', or no longer. Choose another.")

    def damaged(self) -> list[str]:
        """A message for each board that cannot be read."""
        return [fault for fault in self._read_all() if isinstance(fault, str)]

    def create(self, name: str, *, exist_ok: bool = False) -> Board:
        with self._locked():
            if exist_ok and (board := self._named(name.strip())):
                return board
            return self._write(Board(name=self._free_name(name)))

    def rename(self, board: BoardRef, name: str) -> Board:
        return self._change(board, lambda old: replace(old, name=self._free_name(name, old)))

    def delete(self, board: BoardRef) -> None:
        with self._locked():
            board = self[board]
            self._path(f"{board.id}.json").unlink()
            for item in board.items:
                self._delete_pictures(item)

    def annotate(
        self, board: BoardRef, note: str, key: str | None = None, *, was: str | None = None
    ) -> Board:
        """Set an item's note, or without `key` the board's.

        `was` is the note that the writer saw. If another tab has changed it since, both are kept.
        """
        if len(note) > LONGEST_NOTE:
            raise OutfitError(f"A note has at most {LONGEST_NOTE:,} characters. Shorten it.")

        def merged(stored: str) -> str:
            seen = was is None or stored in (was, note, "")
            return note if seen else f"{stored}\n{note}".strip()

        def change(old: Board) -> Board:
            if key is None:
                return replace(old, note=merged(old.note))
            items, place = list(old.items), old.items.index(old.item(key))
            items[place] = replace(items[place], note=merged(items[place].note))
            return replace(old, items=tuple(items))

        return self._change(board, change)

    def move(self, board: BoardRef, key: str, place: int) -> Board:
        """Put an item at this place, counted from 0."""

        def change(old: Board) -> Board:
            items = list(old.items)
            items.insert(max(0, place), items.pop(old.items.index(old.item(key))))
            return replace(old, items=tuple(items))

        return self._change(board, change)

    def remove(self, board: BoardRef, key: str) -> Board:
        with self._locked():
            old = self[board]
            item = old.item(key)
            new = self._write(replace(old, items=tuple(i for i in old.items if i is not item)))
            self._delete_pictures(item)
            return new

    def picture(self, item: Item) -> Path:
        """What the board shows: a garment's cut-out as PNG, or else the photo as JPEG."""
        return self._picture(item, ".png" if item.garment else ".jpg")

    def photo(self, item: Item) -> Path:
        """The kept copy of the item's whole photo."""
        return self._picture(item, ".jpg")

    def _append(self, board: BoardRef, item: Item, pictures: Mapping[str, bytes]) -> Item:
        """`pictures` are by suffix. What the board already holds is not added again."""
        with self._locked():
            old = self[board]
            for held in old.items:
                if (held.photo, held.garment, held.box) == (item.photo, item.garment, item.box):
                    return held
            if len(old.items) >= MOST_ITEMS:
                raise OutfitError(f"A board holds at most {MOST_ITEMS} items. Start another.")
            self._path(_PICTURES).mkdir(exist_ok=True)
            for suffix, content in pictures.items():
                write_atomically(self._picture(item, suffix), content)
            self._write(replace(old, items=(*old.items, item)))
            return item

    def _picture(self, item: Item, suffix: str) -> Path:
        return self._path(f"{_PICTURES}/{item.key}{suffix}")

    def _delete_pictures(self, item: Item) -> None:
        for suffix in (".jpg", ".png"):
            with suppress(OSError):  # on Windows, a browser may be reading it
                self._picture(item, suffix).unlink()

    def _path(self, name: str) -> Path:
        """An index from elsewhere must not lead to files outside it."""
        if (path := self.folder / name).resolve() != path:
            raise OutfitError(f"{path} leads out of the index by a link. Put a copy in its place.")
        return path

    def _read_all(self) -> Iterator[Board | str]:
        for path in self.folder.glob("*.json"):
            try:
                board = msgspec.json.decode(self._path(path.name).read_bytes(), type=Board)
                if board.id == path.stem:  # not a copy that a backup tool has left beside it
                    yield board
            except FileNotFoundError:  # deleted since the listing
                continue
            except (OSError, ValueError, OutfitError) as error:
                yield f"The board {path} cannot be read ({error}). Restore it, or delete it."

    def _named(self, id_or_name: str) -> Board | None:
        wanted = id_or_name.casefold()
        return next((board for board in self if wanted in (board.id, board.name.casefold())), None)

    def _free_name(self, name: str, own: Board | None = None) -> str:
        if not 0 < len(name := name.strip()) <= LONGEST_NAME:
            raise OutfitError(f"Give the board a name of 1 to {LONGEST_NAME} characters.")
        if self._named(name) not in (None, own):
            raise OutfitError(f"There is already a board called '{name}'. Choose another name.")
        return name

    def _change(self, board: BoardRef, change: Callable[[Board], Board]) -> Board:
        with self._locked():
            return self._write(change(self[board]))

    def _write(self, board: Board) -> Board:
        content = msgspec.json.format(msgspec.json.encode(board), indent=1)
        write_atomically(self._path(f"{board.id}.json"), content)
        return board

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self._path("").mkdir(exist_ok=True)
            with FileLock(self._path(".lock"), timeout=_LOCK_SECONDS):
                yield
        except Timeout:
            raise OutfitError(f"Another process is holding {self.folder}. Try again.") from None
        except OSError as error:
            raise OutfitError(
                f"Cannot write to {self.folder}: {error.strerror or error}. The boards are as they "
                "were. Free some space, or use a copy of the index that you may write to."
            ) from error
