"""Repairs vot-toolkit 0.9.0, which imports this module by its entry points. COCOLOT_PLUGIN=off leaves it alone."""

import asyncio
import atexit
import os

import vot.workspace
from vot.dataset import Dataset, DatasetException, load_dataset
from vot.experiment import experiment_registry, transformer_registry
from vot.tracker import Tracker

from cocolot.toolkit.patches.experiments import Multistart, Supervised, Unsupervised
from cocolot.toolkit.patches.paths import repair_paths
from cocolot.toolkit.patches.privacy import get_public_description
from cocolot.toolkit.patches.redetection import Redetection


def enabled() -> bool:
    return os.environ.get("COCOLOT_PLUGIN", "").strip().lower() not in ("off", "0", "no", "false")


def load_nothing(path: str) -> None:
    """A sequence loader that claims no folder. It brings the repairs to `vot test`, which reads no stack."""


def _load_dataset(path: str) -> Dataset:
    try:
        return load_dataset(path)
    except DatasetException as error:
        raise DatasetException(f"{error}. Add sequences with `cocolot workspace DIR --data PATH`.") from None


def _ensure_event_loop() -> None:
    """`vot report` calls `asyncio.get_event_loop()`, which since Python 3.14 creates no loop."""
    try:
        asyncio.get_event_loop()
    except RuntimeError:
        asyncio.set_event_loop(loop := asyncio.new_event_loop())
        atexit.register(loop.close)


if enabled():
    # A registration beats the stock entry point of the same name, whatever order they are found in.
    experiment_registry.register("unsupervised")(Unsupervised)
    experiment_registry.register("supervised")(Supervised)
    experiment_registry.register("multistart")(Multistart)
    transformer_registry.register("redetection")(Redetection)
    repair_paths()
    vot.workspace.load_dataset = _load_dataset
    Tracker.describe = get_public_description
    _ensure_event_loop()
