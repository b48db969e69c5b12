"""How likely each tag must be to be given."""

from retrieval.tags import PATTERN, TYPE

_BY_KEY = {TYPE: 0.25, PATTERN: 0.2, "sleeve_length": 0.4}
_USUAL = 0.55


def threshold(key: str, value: str) -> float:
    return 0.6 if value == "solid" else _BY_KEY.get(key, _USUAL)
