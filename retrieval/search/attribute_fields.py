"""The attributes that an attribute model gave each photo, as fields that conditions can name."""

import numpy as np
import pyarrow as pa

from retrieval.storage.arrays import as_arrow, as_numpy, whole
from retrieval.storage.snapshot import Snapshot


def attribute_fields(snapshot: Snapshot) -> dict[str, tuple[pa.Array, np.ndarray]]:
    """For each field, its values and each photo's place among them, or -1."""
    model = snapshot.manifest.attributes
    if not model or not len(snapshot):
        return {}
    lists = whole(snapshot.photos.arrow("attributes"))
    owners = as_numpy(lists.value_parent_indices())
    keys, values, confidences = lists.flatten().flatten()
    keys = keys.dictionary_encode()
    known, fields = keys.dictionary.to_pylist(), {}
    for key in model.labels:
        chosen = np.flatnonzero(
            as_numpy(keys.indices) == (known.index(key) if key in known else -1)
        )
        links = np.full(len(snapshot), -1, np.int32)
        links[owners[chosen]] = np.arange(len(chosen))
        rounded = as_numpy(confidences)[chosen].astype(float).round(3)
        fields[key] = (values.take(as_arrow(chosen)), links)
        fields[f"{key}_confidence"] = (as_arrow(rounded), links)
    return fields
