"""Reading a TensorFlow checkpoint without TensorFlow.

PREFIX.index is an uncompressed LevelDB table from each variable's name to a protocol buffer, which gives its type,
shape, checksum and place in PREFIX.data-00000-of-00001.
"""

import struct
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cocolot.errors import CocolotError

DATA_SUFFIX = ".data-00000-of-00001"
FOOTER, MAGIC = 48, struct.pack("<Q", 0xDB4775248B80FB57)
# The numbers of the fields of an entry, and the code of its float32 type.
TYPE, SHAPE, OFFSET, SIZE, CHECKSUM = 1, 2, 4, 5, 6
FLOAT32 = 1


def read_tf_checkpoint(index: Path, names: Container[str]) -> dict[str, NDArray[np.float32]]:
    """Those of the checkpoint's float32 variables that are in `names`."""
    data_path = index.with_suffix(DATA_SUFFIX)
    if not data_path.is_file():
        raise CocolotError(f"its values, {data_path.name}, are not beside it")
    try:
        entries = {key: _fields(value) for key, value in _table(index.read_bytes()) if key in names}
        data = data_path.read_bytes()
        return {name: _variable(entry, data) for name, entry in entries.items() if entry[TYPE] == [FLOAT32]}
    except (ValueError, IndexError, struct.error) as error:
        raise CocolotError(f"it or {data_path.name} is cut short, damaged, or not a TensorFlow checkpoint") from error


def checksum(data: bytes) -> bytes:
    """CRC-32C, masked as LevelDB stores it."""
    table, crc = _crc_table(), 0xFFFFFFFF
    for byte in data:
        crc = table[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


@cache
def _crc_table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [value >> 1 ^ (0x82F63B78 if value & 1 else 0) for value in table]
    return table


def _variable(entry: dict[int, list[Any]], data: bytes) -> NDArray[np.float32]:
    # A protocol buffer leaves out a field that is zero.
    start = sum(entry[OFFSET])
    values = data[start : start + sum(entry[SIZE])]
    if [checksum(values)] != entry[CHECKSUM]:
        raise ValueError("a variable's checksum is wrong")
    shape = [sum(_fields(axis)[1]) for axis in _fields(entry[SHAPE][0])[2]]
    return np.frombuffer(values, "<f4").reshape(shape).astype(np.float32)


def _table(table: bytes) -> Iterator[tuple[str, bytes]]:
    if not table.endswith(MAGIC):
        raise ValueError("the table has no footer")
    footer = BytesIO(table[-FOOTER:])
    _, _, start, size = (_varint(footer) for _ in range(4))
    for _, handle in _block(table, start, size):
        place = BytesIO(handle)
        for key, value in _block(table, _varint(place), _varint(place)):
            yield key.decode(), value


def _block(table: bytes, start: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    """A block's keys, each stored as its difference from the one before, and their values."""
    end = start + size
    if table[end] != 0 or checksum(table[start : end + 1]) != table[end + 1 : end + 5]:
        raise ValueError("a block is compressed, or its checksum is wrong")
    (restarts,) = struct.unpack("<I", table[end - 4 : end])
    length = size - 4 * (restarts + 1)
    stream, key = BytesIO(table[start:end]), b""
    while stream.tell() < length:
        shared, fresh, value = (_varint(stream) for _ in range(3))
        key = key[:shared] + stream.read(fresh)
        yield key, stream.read(value)


def _fields(message: bytes) -> dict[int, list[Any]]:
    """A protocol buffer's values by field number: whole numbers, or bytes."""
    stream, fields = BytesIO(message), defaultdict(list)
    while stream.tell() < len(message):
        number, kind = divmod(_varint(stream), 8)
        # Kind 0 is a whole number, 2 has its length in front, 5 is four bytes and 1 is eight.
        length = _varint(stream) if kind == 2 else 4 if kind == 5 else 8
        fields[number].append(stream.read(length) if kind else _varint(stream))
    return fields


def _varint(stream: BytesIO) -> int:
    value = 0
    for shift in range(0, 63, 7):
        byte = stream.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError("a number does not end")
