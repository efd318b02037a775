"""Converts a graph of objects to named arrays and back, without pickle.

Decoding imports no module and calls no constructor. It allocates only classes of the allowed modules, and fills their
attributes with data. Networks and other shared objects are stored as indices into a list that the caller provides.
"""

import json
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cocolot.errors import CocolotError
from cocolot.runtime.settings import Runtime

type Arrays = dict[str, NDArray[Any]]
STATE_PACKAGES = ("cocolot.geometry", "cocolot.nets", "cocolot.members", "cocolot.verifiers", "cocolot.fusion")
STRUCTURE_KEY = "structure"
CONTAINERS = {container.__name__: container for container in (list, tuple, set, frozenset)}


class StateError(CocolotError):
    """A state cannot be encoded, or does not fit the tracker that is to load it."""


@dataclass(frozen=True)
class StateCodec:
    """`modules` are allowed besides STATE_PACKAGES. A state is decoded only under the `key` that encoded it."""

    runtime: Runtime
    key: str = ""
    shared_objects: Sequence[object] = ()
    modules: Sequence[str] = ()

    def encode_state(self, value: object) -> Arrays:
        encoder = _Encoder(self)
        try:
            root = encoder.encode_value(value)
        except RecursionError:
            raise StateError("The tracker's state has a reference cycle, so it cannot be saved.") from None
        return encoder.arrays | {STRUCTURE_KEY: encode_json({"key": self.key, "root": root})}

    def decode_state(self, arrays: Mapping[str, NDArray[Any]]) -> Any:
        try:
            structure = decode_json(arrays[STRUCTURE_KEY])
            if structure["key"] != self.key:
                raise StateError("The state was saved with another preset or release. Track again from the start.")
            return _Decoder(self, arrays).decode_value(structure["root"])
        except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
            raise StateError(f"The state is corrupt ({error!r}). Track again from the start.") from None

    def find_class(self, module_name: str, name: str) -> Any:
        """Return the class that an allowed module, which must be imported already, defines under `name`."""
        is_allowed = module_name in self.modules or ".".join(module_name.split(".")[:2]) in STATE_PACKAGES
        state_class = vars(sys.modules[module_name]).get(name) if is_allowed and module_name in sys.modules else None
        if not (isinstance(state_class, type) and state_class.__module__ == module_name):
            raise StateError(f"A state cannot hold a {module_name}.{name}. Use arrays, numbers and containers.")
        return state_class


def encode_json(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def decode_json(array: NDArray[Any]) -> Any:
    return json.loads(array.tobytes())


def add_prefix(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def select_prefix(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def find_callables(values: Iterable[object]) -> Iterator[object]:
    """Yield the networks and functions among `values` and inside their containers."""
    for value in values:
        if callable(value):
            yield value
        elif isinstance(value, dict | list | tuple):
            yield from find_callables(value.values() if isinstance(value, dict) else value)


class _Encoder:
    """A node is a JSON scalar or `[tag, *arguments]`. Objects are indexed in post-order, for later references."""

    def __init__(self, codec: StateCodec) -> None:
        self.arrays: Arrays = {}
        self._codec = codec
        self._objects = list(codec.shared_objects)
        self._indices = {id(value): index for index, value in enumerate(self._objects)}

    def encode_value(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self._indices:
            return ["reference", self._indices[id(value)]]
        node = self._encode_object(value)
        self._indices[id(value)] = len(self._objects)
        self._objects.append(value)  # Keeps a temporary object's id from being reused.
        return node

    def _encode_object(self, value: Any) -> list[Any]:
        value_class, torch = type(value), sys.modules.get("torch")
        if value_class in CONTAINERS.values():
            return ["container", value_class.__name__, self._encode_items(value)]
        if value_class is dict:
            return ["dict", self._encode_items(item for pair in value.items() for item in pair)]
        if value_class is deque:
            return ["deque", self._encode_items(value), value.maxlen]
        if isinstance(value, np.ndarray | np.generic):
            return ["scalar" if isinstance(value, np.generic) else "array", self._store_array(np.asarray(value))]
        if value_class is np.random.Generator and isinstance(value.bit_generator, np.random.PCG64):
            return ["generator", value.bit_generator.state]
        if value_class is np.random.RandomState:
            return ["random_state", self.encode_value(value.get_state())]
        if torch and isinstance(value, torch.Tensor | torch.device):
            device_types = [self._codec.runtime.torch_device.type, getattr(value, "device", value).type]
            if isinstance(value, torch.device):
                return ["device", device_types]
            return ["tensor", device_types, self._store_array(value.numpy(force=True)), value.requires_grad]
        class_path = [value_class.__module__, value_class.__qualname__]
        self._codec.find_class(*class_path)
        if isinstance(value, Enum):
            return ["enum", class_path, value.name]
        if isinstance(value, tuple):
            return ["named_tuple", class_path, self._encode_items(value)]
        if value_class.__new__ is not object.__new__ or getattr(value_class, "__slots__", None):
            raise StateError(f"A state cannot hold a {'.'.join(class_path)}, whose data is not in its __dict__.")
        attributes = {name: item for name, item in vars(value).items() if name != "__orig_class__"}
        return ["instance", class_path, self.encode_value(attributes)]

    def _encode_items(self, items: Iterable[object]) -> list[Any]:
        return [self.encode_value(item) for item in items]

    def _store_array(self, array: NDArray[Any]) -> list[Any]:
        """The memory order is kept, because it changes the rounding of matrix products."""
        if array.dtype.kind not in "biufc":
            raise StateError(f"A state cannot hold an array of {array.dtype}. Use numbers.")
        axes = np.argsort([-abs(stride) for stride in array.strides], kind="stable")
        flat, name = array.transpose(axes).flatten(), str(len(self.arrays))
        self.arrays[name] = flat.view(flat.real.dtype)
        return [name, array.dtype.kind == "c", [array.shape[axis] for axis in axes], np.argsort(axes).tolist()]


class _Decoder:
    def __init__(self, codec: StateCodec, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._codec, self._arrays, self._objects = codec, arrays, list(codec.shared_objects)

    def decode_value(self, node: Any) -> Any:
        if not isinstance(node, list):
            return node
        if node[0] == "reference":
            return self._objects[node[1]]
        value = self._decode_object(node)
        self._objects.append(value)
        return value

    def _decode_object(self, node: list[Any]) -> Any:
        match node:
            case ["container", name, items]:
                return CONTAINERS[name](map(self.decode_value, items))
            case ["dict", items]:
                values = list(map(self.decode_value, items))
                return dict(zip(values[::2], values[1::2], strict=True))
            case ["deque", items, max_length]:
                return deque(map(self.decode_value, items), max_length)
            case ["array", array]:
                return self._load_array(*array)
            case ["scalar", array]:
                return self._load_array(*array)[()]
            case ["generator", state]:
                generator = np.random.Generator(np.random.PCG64(0))
                generator.bit_generator.state = state
                return generator
            case ["random_state", state]:
                random_state = np.random.RandomState(0)
                random_state.set_state(self.decode_value(state))
                return random_state
            case ["device", device_types]:
                return self._find_device(*device_types)
            case ["tensor", device_types, array, requires_grad]:
                device, torch = self._find_device(*device_types), sys.modules["torch"]
                with torch.inference_mode(False):
                    tensor = torch.from_numpy(self._load_array(*array)).to(device, copy=True)
                    return tensor.requires_grad_(requires_grad)
            case ["enum", class_path, name]:
                return self._codec.find_class(*class_path).__members__[name]
            case ["named_tuple", class_path, items]:
                return tuple.__new__(self._codec.find_class(*class_path), map(self.decode_value, items))
            case ["instance", class_path, attributes]:
                instance = object.__new__(self._codec.find_class(*class_path))
                vars(instance).update(self.decode_value(attributes))
                return instance
        raise ValueError(f"unknown node {node[0]!r}")

    def _load_array(self, name: str, is_complex: bool, shape: list[int], axes: list[int]) -> NDArray[Any]:
        flat = self._arrays[name].copy()
        return (flat.view(f"c{2 * flat.itemsize}") if is_complex else flat).reshape(shape).transpose(axes)

    def _find_device(self, runtime_device_type: str, device_type: str) -> Any:
        device = self._codec.runtime.torch_device
        if device.type != runtime_device_type:
            raise StateError(f"The state was saved on the device {runtime_device_type!r}. Load it on that device.")
        return device if device_type == device.type else type(device)("cpu")
