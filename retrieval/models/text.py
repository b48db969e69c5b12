"""Text in the `siglip` space."""

import string
from functools import cache

import numpy as np
from tokenizers import Tokenizer

from retrieval.models.hub import SIGLIP
from retrieval.models.runtime import Session, open_session
from retrieval.models.spaces import unit
from retrieval.parallel import usable_cores

_LENGTH, _END = 64, 1  # SigLIP pads with its end token and reads the last position
# SigLIP was trained without punctuation, but its tokenizer.json leaves some in.
_UNPUNCTUATED = str.maketrans("", "", string.punctuation)


def embed_texts(texts: list[str]) -> np.ndarray:
    """(N, 768) at unit length. Words past about the sixtieth are not read."""
    tokenizer, encoder = _load()
    ids = np.full((len(texts), _LENGTH), _END, np.int64)
    for row, text in zip(ids, texts, strict=True):
        pieces = tokenizer.encode(text.translate(_UNPUNCTUATED), add_special_tokens=False).ids[
            : _LENGTH - 1
        ]
        row[: len(pieces)] = pieces
    return unit(encoder.run(["vector"], {"ids": ids})[0])


@cache
def _load() -> tuple[Tokenizer, Session]:
    tokenizer = Tokenizer.from_str(SIGLIP.file("tokenizer.json").read_text("utf-8"))
    return tokenizer, open_session(SIGLIP.graph("siglip-text"), threads=usable_cores())
