"""How likely each tag must be to be given. Set on validation splits and contact sheets."""

from retrieval.tags import PATTERN, TYPE

_BY_KEY = {TYPE: 0.25, PATTERN: 0.2, "sleeve_length": 0.4, "collar_design": 0.8}
_USUAL, _NEVER = 0.55, 2.0
_BY_VALUE = {
    0.15: ("t-shirt",),
    0.35: ("animal", "camouflage"),
    0.45: ("wedges", "knee boots", "tie", "shirt dress"),
    0.6: ("solid",),
    # On contact sheets these were mostly wrong, or too rare to judge.
    _NEVER: (
        "romper", "tunic", "crop top", "bomber jacket", "windbreaker", "parka", "cape",
        "wedding dress", "sweatpants", "cargo pants", "loafers", "clutch", "beret", "headband",
        "eyeglasses", "bow tie", "sequins", "turtle", "strapless", "off shoulder", "midi",
    ),
}  # fmt: skip


def threshold(key: str, value: str) -> float:
    listed = (level for level, values in _BY_VALUE.items() if value in values)
    return next(listed, _BY_KEY.get(key, _USUAL))
