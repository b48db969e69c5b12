"""Arrow columns as NumPy arrays, and back.

Arrow's own conversions import pandas, which would double the time of a cold search.
"""

import numpy as np
import pyarrow as pa


def as_numpy(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A column without nulls: (N,) for numbers, (N, D) for equal lists or equal runs of bytes."""
    array = whole(column)
    if pa.types.is_fixed_size_list(array.type):
        return as_numpy(array.flatten()).reshape(len(array), array.type.list_size)
    rows = slice(array.offset, array.offset + len(array))
    if pa.types.is_fixed_size_binary(array.type):
        content = np.frombuffer(array.buffers()[1], np.uint8, rows.stop * array.type.byte_width)
        return content.reshape(-1, array.type.byte_width)[rows]
    if pa.types.is_boolean(array.type):
        bits = np.unpackbits(np.frombuffer(array.buffers()[1], np.uint8), bitorder="little")
        return bits[rows].view(bool)
    return np.from_dlpack(array)


def as_arrow(numbers: np.ndarray) -> pa.Array:
    """(N,) becomes a column of numbers, and (N, D) one of equal lists."""
    flat = np.ascontiguousarray(numbers).ravel()
    array = pa.Array.from_buffers(
        pa.from_numpy_dtype(flat.dtype), len(flat), [None, pa.py_buffer(flat)]
    )
    if numbers.ndim == 1:
        return array
    kind = pa.list_(array.type, numbers.shape[1])
    return pa.Array.from_buffers(kind, len(numbers), [None], children=[array])


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
