"""Reading a data set through before it is used."""

from collections.abc import Sequence

from retrieval.datasets.examples import Example
from retrieval.errors import OutfitError
from retrieval.parallel import map_in_order
from retrieval.photos.reader import read_picture, source_name
from retrieval.progress import Progress


def checked(examples: Sequence[Example], progress: Progress) -> list[Example]:
    """Read every photo and mask once, so that faults are named before training starts."""

    def fault(example: Example) -> str | None:
        try:
            size = read_picture(example.photo, 32).size
            mask = example.read_mask() if example.read_mask else None
        except OutfitError as error:
            return str(error)
        if mask is not None and mask.shape[::-1] != size:
            return (
                f"The mask of {source_name(example.photo)} is {mask.shape[1]}x{mask.shape[0]}, but "
                f"the upright photo is {size[0]}x{size[1]}. Save it at the photo's size."
            )
        return None

    results = progress.track(map_in_order(fault, examples), "Checking", len(examples))
    if faults := [message for message in results if message]:
        more = f" {len(faults) - 5} more files have faults." if len(faults) > 5 else ""
        raise OutfitError(" ".join(faults[:5]) + more)
    return list(examples)
