"""MATLAB files."""

from pathlib import Path
from typing import Any

from retrieval.errors import OutfitError, needs_extra


def read_variable(path: Path, name: str) -> Any:
    """One variable of a file before version 7.3, with structs as dicts and no length-1 axes."""
    with needs_extra("train"):
        from scipy.io import loadmat
    try:
        return loadmat(path, variable_names=[name], simplify_cells=True)[name]
    except Exception as error:  # SciPy raises many kinds on a damaged file
        raise OutfitError(f"{path} has no readable '{name}' ({error}). Fetch it again.") from error
