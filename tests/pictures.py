"""Saving and comparing pictures."""

import io

import numpy as np
import pillow_heif


def saved(image, kind, **options):
    file = io.BytesIO()
    if kind == "HEIF":  # the product's own HEIF library cannot encode
        pillow_heif.encode(image.mode, image.size, image.tobytes(), file, **options)
    else:
        image.save(file, kind, **options)
    return file.getvalue()


def difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()
