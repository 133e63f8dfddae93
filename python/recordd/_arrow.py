"""Records as Arrow tables, and the rows of tables as records."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from recordd._adapter import Decoding, wanted
from recordd._dataset import Dataset
from recordd._examples import Column, Ragged

# The one column of a table of payloads.
PAYLOADS = "record"
# Rows become Python objects this many at a time.
_ROWS = 1024
# The numbers of a Feature's fields.
_BYTES_LIST, _FLOAT_LIST, _INT64_LIST = 1, 2, 3


def _flat(values: NDArray[Any]) -> Any:
    return pa.array(values.ravel(), pa.large_binary() if values.dtype == object else None)


def _lists(values: Any, offsets: NDArray[np.int64], present: NDArray[np.bool_] | None) -> Any:
    mask = None if present is None else pa.array(~present, pa.bool_())
    return pa.LargeListArray.from_arrays(pa.array(offsets, pa.int64()), values, mask=mask)


def _found(column: Column) -> Any:
    """Lists even where lengths agree, since the next block's may not."""
    if isinstance(column, Ragged):
        return _lists(_found(column.values), column.offsets, column.present)
    if column.ndim == 1:
        # Only values tell a type, and Arrow lets any other block's type replace this one.
        return _flat(column) if len(column) else pa.nulls(0)
    rows, width, *rest = column.shape
    offsets = np.arange(rows + 1, dtype=np.int64) * width
    return _lists(_found(column.reshape(rows * width, *rest)), offsets, None)


def _asked(column: Column) -> Any:
    if isinstance(column, Ragged):
        return _lists(_asked(column.values), column.offsets, column.present)
    if column.ndim == 1:
        return _flat(column)
    rows, *shape = column.shape
    if column.dtype == object or 0 in shape:
        offsets = np.arange(rows + 1, dtype=np.int64) * shape[0]
        return _lists(_asked(column.reshape(rows * shape[0], *shape[1:])), offsets, None)
    kind = pa.fixed_shape_tensor(pa.from_numpy_dtype(column.dtype), shape)
    storage = pa.FixedSizeListArray.from_arrays(_flat(column), int(np.prod(shape)))
    return pa.ExtensionArray.from_storage(kind, storage)


def read_table(source: Dataset, indices: range, features: Decoding) -> pa.Table:
    if features is False:
        data, offsets = source.read(indices)
        buffers: list[Any] = [None, pa.py_buffer(offsets.data), pa.py_buffer(data.data)]
        payloads = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
        return pa.table({PAYLOADS: payloads})
    columns = source.examples(indices, wanted(features))
    if not columns:
        # A table without columns has no rows either.
        raise ValueError(f"records {indices[0]} to {indices[-1]} have no features; name some")
    convert = _asked if isinstance(features, Mapping) else _found
    return pa.table({name: convert(column) for name, column in columns.items()})


def _varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _is_bytes(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.FixedSizeBinaryType) or kind in (
        *(pa.binary(), pa.large_binary(), pa.binary_view()),
        *(pa.string(), pa.large_string(), pa.string_view()),
    )


def _plain(array: Any) -> Any:
    """Tensors become flat lists, and dictionaries their values."""
    if isinstance(array, pa.ExtensionArray) and _is_list(array.storage.type):
        return array.storage
    return array.dictionary_decode() if isinstance(array, pa.DictionaryArray) else array


def _encode_features(values: Any, ends: Iterable[int]) -> list[bytes]:
    """A Feature message for each run of `values`."""
    if values.null_count:
        raise ValueError("a list has a null in it")
    runs = itertools.pairwise(itertools.chain([0], ends))
    if pa.types.is_null(values.type):
        return [b"" for _ in runs]
    if _is_bytes(values.type):
        items = [_field(1, item) for item in values.cast(pa.large_binary()).to_pylist()]
        return [_field(_BYTES_LIST, b"".join(items[start:end])) for start, end in runs]
    if pa.types.is_floating(values.type):
        floats = values.to_numpy().astype("<f4")
        return [_field(_FLOAT_LIST, _field(1, floats[start:end].tobytes())) for start, end in runs]
    if pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
        items = list(map(_varint, values.cast(pa.int64()).to_pylist()))
        return [_field(_INT64_LIST, _field(1, b"".join(items[start:end]))) for start, end in runs]
    raise ValueError(f"an Example holds numbers, strings and flat lists of them, not {values.type}")


def _encode_entries(name: str, array: Any) -> list[bytes]:
    """The column's part of each row's map of features. A null has none."""
    array = _plain(array)
    known = array.drop_null()
    try:
        if _is_list(array.type):
            ends = itertools.accumulate(pc.list_value_length(known).to_pylist())
            features = _encode_features(_plain(known.flatten()), ends)
        else:
            features = _encode_features(known, range(1, len(known) + 1))
    except ValueError as error:
        raise ValueError(f"cannot write the column {name!r}: {error}") from None
    key = _field(1, name.encode())
    entries = (_field(1, key + _field(2, feature)) for feature in features)
    return [next(entries) if is_valid else b"" for is_valid in array.is_valid().to_pylist()]


def encode_rows(table: pa.Table) -> Iterator[bytes]:
    """A table of payloads gives those; any other, an Example for each row."""
    for batch in table.to_batches(_ROWS):
        if table.column_names != [PAYLOADS]:
            columns = map(_encode_entries, table.column_names, batch.columns)
            yield from (_field(1, b"".join(row)) for row in zip(*columns, strict=True))
            continue
        payloads = _plain(batch.column(0))
        if payloads.null_count or not _is_bytes(payloads.type):
            raise ValueError(f"a lone column {PAYLOADS!r} must hold bytes or strings, and no null")
        yield from payloads.cast(pa.large_binary()).to_pylist()
