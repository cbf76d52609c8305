"""Arrow arrays of any type, seen as text or as numpy arrays."""

import unicodedata
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from auditcli.core import money
from auditcli.core.arrays import Bools, Ints, Units
from auditcli.core.columns import BLANK, Labels

PADDING = " \t\n\r\v\f\0\u00a0\u2007\u2009\u200b\u202f\u3000\ufeff"
"""What is trimmed from both ends of every name and value."""


def clean(text: str) -> str:
    """Trimmed, and with accents composed, so that text that looks the same is the same."""
    return unicodedata.normalize("NFC", text.strip(PADDING))


def whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(array, pa.ChunkedArray):
        return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return array


def is_text(array: pa.Array) -> bool:
    return bool(array.type == pa.string() or array.type == pa.large_string())


def as_text(array: pa.Array) -> pa.Array:
    """Each value's usual spelling, which for a float is the shortest one that identifies it."""
    if pa.types.is_timestamp(array.type):
        array = array.cast(pa.timestamp(array.type.unit))
    text = array if is_text(array) else array.cast(pa.string())
    return (
        without_exponents(text)
        if pa.types.is_floating(array.type) or pa.types.is_decimal(array.type)
        else text
    )


def without_exponents(numbers: pa.Array) -> pa.Array:
    scientific = flags(pc.match_substring(numbers, "e", ignore_case=True))
    if not scientific.any():
        return numbers
    expanded = [money.shortest(Decimal(value)) for value in numbers.filter(scientific).to_pylist()]
    return pc.replace_with_mask(numbers, scientific, pa.array(expanded, numbers.type))


def trimmed(text: pa.Array) -> pa.Array:
    """Without padding, and null where nothing else is left."""
    text = pc.utf8_trim(text, PADDING)
    return pc.if_else(pc.equal(text, ""), None, text)


def offsets(text: pa.Array) -> Units:
    """Where each value starts among the array's bytes, and where the last ends."""
    bounds = np.frombuffer(
        text.buffers()[1], "i4" if text.type == pa.string() else "i8", text.offset + len(text) + 1
    )
    return bounds[text.offset :]


def characters(text: pa.Array) -> NDArray[np.uint8]:
    """The bytes of all values, end to end, without a copy."""
    bounds = offsets(text)
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)[bounds[0] : bounds[-1]]


def contains(data: bytes | NDArray[np.uint8], pattern: str) -> bool:
    """Search many values at once. Unlike `re`, this takes linear time and lets other threads run."""
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
    one = pa.Array.from_buffers(pa.large_binary(), 1, buffers)
    return bool(pc.match_substring_regex(one, pattern)[0].as_py())


def flags(array: pa.Array) -> Bools:
    """A boolean array, with False for null."""
    return np.asarray(array.fill_null(False).to_numpy(zero_copy_only=False), np.bool_)


def matches(text: pa.Array, pattern: str) -> Bools:
    return flags(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def present(array: pa.Array) -> Bools:
    return flags(array.is_valid()) if array.null_count else np.ones(len(array), np.bool_)


def distinct(array: pa.Array) -> tuple[Ints, pa.Array]:
    """Each row's position in an array of the values that occur, of which null may be one."""
    if pa.types.is_dictionary(array.type):
        codes, used = distinct(array.indices)
        return codes, array.dictionary.take(used)
    encoded = array.dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy().astype(np.int64), encoded.dictionary


def labels(array: pa.Array) -> Labels:
    codes, values = distinct(array)
    text = as_text(values)
    if pa.types.is_decimal(values.type):
        text = pc.replace_substring_regex(text, r"\.0*$|(\.\d*[1-9])0+$", r"\1")
    tidy = trimmed(text)
    names = tidy.to_pylist()
    if not tidy.equals(text) or tidy.null_count or characters(tidy).max(initial=0) > 127:
        merged = Labels.of([name and clean(name) for name in names])
        return Labels(np.append(merged.codes, BLANK)[codes], merged.names)
    return Labels(codes, names)
