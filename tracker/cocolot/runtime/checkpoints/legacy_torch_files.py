"""Reads the `torch.save` format from before PyTorch 1.6, which `torch.load(weights_only=True)` rejects.

The file is five pickles (magic number, protocol version, system information, contents, storage keys), then each storage
as a 64-bit element count and its data. Unpickling yields only containers and inert records, never a torch object.
"""

import pickle
import struct
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, BinaryIO, NamedTuple

import torch

STORAGE_DTYPES = {
    f"{module}.{name}Storage": dtype
    for module in ("torch", "torch.cuda")
    for name, dtype in {
        "Double": "float64",
        "Float": "float32",
        "Half": "float16",
        "Long": "int64",
        "Int": "int32",
        "Byte": "uint8",
        "Bool": "bool",
    }.items()
}


class _TensorRecord(NamedTuple):
    storage_key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _RestrictedUnpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO, placeholder_classes: Mapping[str, type]) -> None:
        super().__init__(file, encoding="utf-8")
        self.storage_dtypes: dict[str, torch.dtype] = {}

        def create_tensor_record(storage: tuple[str, int], offset: int, shape: Any, strides: Any, *_: Any) -> Any:
            return _TensorRecord(storage[0], storage[1] + offset, shape, strides)

        self._allowed_globals: dict[str, Any] = {
            "collections.OrderedDict": OrderedDict,
            "__builtin__.set": set,
            "torch.Size": tuple,
            "torch.device": lambda *arguments: arguments,
            "torch._utils._rebuild_tensor": create_tensor_record,
            "torch._utils._rebuild_tensor_v2": create_tensor_record,
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
            **STORAGE_DTYPES,
            **placeholder_classes,
        }

    def find_class(self, module: str, name: str) -> Any:
        if (qualified_name := f"{module}.{name}") not in self._allowed_globals:
            raise pickle.UnpicklingError(f"Unsupported GLOBAL {qualified_name}")
        return self._allowed_globals[qualified_name]

    def persistent_load(self, persistent_id: Any) -> tuple[str, int]:
        """Return the storage's key, and the element offset of the view into it."""
        _, dtype_name, key, _, _, view = persistent_id
        self.storage_dtypes[key] = getattr(torch, dtype_name)
        return key, view[1] if view else 0


def read_legacy_torch_file(file: BinaryIO, placeholder_classes: Mapping[str, type]) -> Any:
    """Return the saved object, with the tensors in its nested dictionaries restored on the CPU."""

    def load_pickle() -> Any:
        return _RestrictedUnpickler(file, {}).load()

    if load_pickle() != torch.serialization.MAGIC_NUMBER:
        raise pickle.UnpicklingError("Invalid magic number")
    load_pickle(), load_pickle()
    unpickler = _RestrictedUnpickler(file, placeholder_classes)
    contents = unpickler.load()
    keys = load_pickle()
    data, position = bytearray(file.read()), 0
    storages = {}
    for key in keys:
        (element_count,) = struct.unpack_from("<Q", data, position)
        dtype, start = unpickler.storage_dtypes[key], position + 8
        position = start + element_count * dtype.itemsize
        storages[key] = (
            torch.frombuffer(data, dtype=dtype, count=element_count, offset=start).clone()
            if element_count
            else torch.empty(0, dtype=dtype)
        )
    return _restore_tensors(contents, storages)


def _restore_tensors(value: Any, storages: Mapping[str, torch.Tensor]) -> Any:
    if isinstance(value, _TensorRecord):
        return storages[value.storage_key].as_strided(value.shape, value.strides, value.offset)
    if isinstance(value, dict):
        return {key: _restore_tensors(item, storages) for key, item in value.items()}
    return value
