"""Uploaded photos are measured from their headers before any is decoded."""

import io
from collections.abc import Sequence

from fastapi import HTTPException
from starlette.datastructures import UploadFile

from retrieval.photos.reader import count_pixels

PHOTO_PIXELS = 52_000_000  # phones' "50 MP" is up to 8192 x 6144
REQUEST_PIXELS = 200_000_000


class Upload(io.BytesIO):
    def __init__(self, file: UploadFile) -> None:
        super().__init__(file.file.read())
        self.name = (file.filename or "the uploaded photo")[:200]


def read_uploads(files: Sequence[UploadFile]) -> list[Upload]:
    uploads = [Upload(file) for file in files]
    if sum(count_pixels(u.getvalue(), u.name, PHOTO_PIXELS) for u in uploads) > REQUEST_PIXELS:
        raise HTTPException(
            413,
            f"The photos have more than {REQUEST_PIXELS // 10**6} megapixels together. "
            "Send fewer, or smaller copies.",
        )
    return uploads
