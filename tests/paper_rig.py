"""Seeded weights, a small scene, and imitations of the authors' files, for the tests of the paper's system."""

import os
import struct
import sys
from collections import OrderedDict
from dataclasses import replace
from types import ModuleType
from unittest import mock

import cv2
import numpy as np
import torch
from filelock import FileLock

from cocolot.geometry.box import Box
from cocolot.nets.seeded import install_seeded
from cocolot.runtime.checkpoints import store
from cocolot.runtime.checkpoints.tf_files import DATA_SUFFIX, FOOTER, MAGIC, checksum
from cocolot.runtime.settings import Runtime

PUBLISHED_SETTINGS = {"filter_size": 4, "bin_displacement": 0.1, "score_act": "relu", "target_mask_act": "sigmoid"}


def seeded_runtime(tmp_path_factory):
    """Return a runtime with the seeded cache that all workers share. It links to the real compiled networks."""
    runtime, run_directory = Runtime.create("cpu"), tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        run_directory = run_directory.parent
    cache_directory = run_directory / "seeded-cache"
    with FileLock(cache_directory.with_suffix(".lock")):
        if not cache_directory.exists():
            install_seeded(cache_directory)
            (runtime.cache / "compiled").mkdir(parents=True, exist_ok=True)
            (cache_directory / "compiled").symlink_to((runtime.cache / "compiled").absolute())
    return replace(runtime, cache=cache_directory)


def scene(step):
    """A 160x120 frame and the box of the textured target that crosses it."""
    random = np.random.default_rng(3)
    image = cv2.resize(random.integers(90, 140, (12, 16, 3), np.uint8), (160, 120))
    x, y = 50 + 3 * step, 40 + 2 * step
    image[y : y + 24, x : x + 32] = cv2.resize(random.integers(0, 256, (6, 8, 3), np.uint8), (32, 24))
    return image, Box(float(x), float(y), 32.0, 24.0)


def save_like_authors(checkpoint, tensors, folder, zipped=False, package=None, fun_name="dimpnet50", **settings):
    """Writes the published layout: unused tensors, and the training code's objects, whose modules then vanish."""
    folder.mkdir(parents=True, exist_ok=True)
    if checkpoint is store.META_UPDATER:
        return save_like_tensorflow({key: value.numpy() for key, value in tensors.items()}, folder / checkpoint.file)
    tensors = OrderedDict(tensors)
    tensors.update({f"{prefix}weight": torch.zeros(3) for prefix in checkpoint.unused})
    counters = [key.replace("running_var", "num_batches_tracked") for key in tensors if key.endswith("running_var")]
    tensors.update(dict.fromkeys(counters, torch.tensor(7)) if zipped else {})
    package = package or ("ltr.admin" if checkpoint is store.SUPERDIMP else "lib.train.admin")
    modules = {}

    def instance(module, name, **attributes):
        path = f"{package}.{module}".split(".")
        for depth in range(1, len(path) + 1):
            holder = modules.setdefault(".".join(path[:depth]), ModuleType(".".join(path[:depth])))
        made = vars(holder).setdefault(name, type(name, (), {"__module__": holder.__name__}))()
        vars(made).update(attributes)
        return made

    contents = {checkpoint.entry: tensors} if checkpoint.entry else tensors
    if checkpoint.entry == "net":
        meters = {"Loss": instance("stats", "AverageMeter", history=[0.5]), "Rate": instance("stats", "StatValue")}
        environment = instance("local", "EnvironmentSettings", workspace_dir="/data")
        contents |= {
            "epoch": 50,
            "net_info": None,
            "constructor": None,
            "optimizer": {"state": {0: {"step": 9, "exp_avg": torch.zeros(2)}}, "param_groups": [{"betas": (0.9, 1)}]},
            "stats": OrderedDict(train=OrderedDict(meters), val=None),
            "settings": instance("settings", "Settings", env=environment, device=torch.device("cuda:0")),
        }
    if checkpoint is store.SUPERDIMP:
        keywords = PUBLISHED_SETTINGS | settings
        contents["constructor"] = instance("model_constructor", "NetConstructor", fun_name=fun_name, kwds=keywords)
    with mock.patch.dict(sys.modules, modules):
        torch.save(contents, folder / checkpoint.file, _use_new_zipfile_serialization=zipped)
    return folder / checkpoint.file


def save_like_tensorflow(arrays, prefix):
    """Writes float32 arrays as a TensorFlow checkpoint, byte for byte as TensorFlow does. Returns its index file."""
    data, entries = b"", [(b"", _field(1, 1) + _field(3, _field(1, 1)))]
    for name, array in sorted(arrays.items()):
        shape = b"".join(_field(2, _field(1, size)) for size in array.shape)
        place = (_field(4, len(data)) if data else b"") + _field(5, array.nbytes)
        entries.append((name.encode(), _field(1, 1) + _field(2, shape) + place + b"\x35" + checksum(array.tobytes())))
        data += array.tobytes()
    table, handles = b"", []

    def add_block(pairs):
        nonlocal table
        block, restarts, previous = b"", [], b""
        for number, (key, value) in enumerate(pairs):
            if number % 16 == 0:
                restarts, previous = [*restarts, len(block)], b""
            shared = max(length for length in range(len(key) + 1) if previous.startswith(key[:length]))
            block += _varint(shared) + _varint(len(key) - shared) + _varint(len(value)) + key[shared:] + value
            previous = key
        restarts = restarts or [0]
        block += struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))
        handles.append(_varint(len(table)) + _varint(len(block)))
        table += block + b"\0" + checksum(block + b"\0")

    add_block(entries)
    add_block([])
    add_block([(bytes([entries[-1][0][0] + 1]), handles[0])])
    index = prefix.with_name(f"{prefix.name}.index")
    index.write_bytes(table + (handles[1] + handles[2]).ljust(FOOTER - len(MAGIC), b"\0") + MAGIC)
    index.with_suffix(DATA_SUFFIX).write_bytes(data)
    return index


def _field(number, value):
    if isinstance(value, bytes):
        return _varint(8 * number + 2) + _varint(len(value)) + value
    return _varint(8 * number) + _varint(value)


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
