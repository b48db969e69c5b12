"""What a join reports."""

import os
from dataclasses import dataclass, field

from retrieval.files import printable
from retrieval.progress import counted

_NAMED = 5


@dataclass(frozen=True)
class JoinReport:
    key: str
    matched: int  # photos
    photos_without_row: list[str]
    rows_without_photo: list[str]
    ambiguous_keys: list[str]
    products: int = 0  # that have a photo, a colourway counting as one
    variants: int = 0
    shop: str | None = None  # whose export the table is
    notes: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        joined = f"Metadata: {counted(self.matched, 'photo')} joined by the column '{self.key}'"
        if self.shop:
            joined += f" of a {self.shop} export"
        if self.products and (self.products, self.variants) != (self.matched, self.matched):
            joined += f", to {counted(self.products, 'product')}"
            joined += f" with {counted(self.variants, 'variant')}"
        lines = [f"{joined}."]
        for noun, trouble, names in (
            ("photo", "without a row", list(map(os.path.basename, self.photos_without_row))),
            ("row", "without a photo", self.rows_without_photo),
            (
                "ambiguous key",
                "left out (fitting several photos, or another row's)",
                self.ambiguous_keys,
            ),
        ):
            if names:
                some = ", ".join(names[:_NAMED]) + (
                    ", ... (--json lists all)" * bool(names[_NAMED:])
                )
                lines.append(f"  {counted(len(names), noun)} {trouble}: {some}")
        return [printable(line) for line in (*lines, *(f"  {note}" for note in self.notes))]
