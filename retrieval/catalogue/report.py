"""What a join reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class JoinReport:
    key: str
    matched: int
    photos_without_row: list[str]
    rows_without_photo: list[str]
    ambiguous_keys: list[str]
