"""The weights that a preset uses, found without importing torch or loading a network."""

from collections.abc import Iterator

from cocolot.fusion import parts
from cocolot.fusion.preset import Preset
from cocolot.runtime import hub
from cocolot.runtime.checkpoints import store
from cocolot.runtime.checkpoints.store import Checkpoint
from cocolot.runtime.digests import get_file_digest
from cocolot.runtime.hub import HubWeights
from cocolot.runtime.settings import Runtime


def get_weight_digests(preset: Preset, runtime: Runtime) -> dict[str, str]:
    """Return the SHA-256 of each weights file that `preset` uses, by name. A missing local file is omitted.

    Nothing is downloaded, and a file is hashed only once after each change.
    """
    digests = {}
    for weights in list_weights(preset):
        if isinstance(weights, HubWeights) and runtime.weights is None:
            digests[weights.name] = weights.sha256
            continue
        path = weights.path(runtime.cache) if isinstance(weights, Checkpoint) else weights.cached(runtime.weights)
        if path and path.is_file():
            digests[weights.name] = get_file_digest(path, runtime.cache)
    return digests


def list_weights(preset: Preset) -> Iterator[HubWeights | Checkpoint]:
    """Yield the weights of each component. A user's own class may load any of them."""
    short_names = {path: name for name, path in (parts.MEMBERS | parts.VERIFIERS).items()}
    verifiers = [preset.verifier] if preset.verifier and preset.policy_settings().needs_verifier else []
    for name in (*preset.members, *verifiers):
        settings = preset.parts.get(name, {})
        match short_names.get(name, name.lower()):
            case "segmenter":
                model_name = f"sam2.1-{settings.get('model', 'tiny')}"
                yield from (weights for weights in hub.HUB_WEIGHTS if weights.name == model_name)
            case "filter":
                yield hub.RESNET18
            case "dino":
                yield hub.DINOV2
            case "stark":
                yield store.STARK
            case "superdimp":
                yield store.SUPERDIMP
                if settings.get("meta_updater", True):
                    yield from (store.METRIC, store.META_UPDATER)
            case "mdnet":
                yield store.MDNET
            case "srdcfir" | "hotspot":
                pass
            case _:
                yield from (*hub.HUB_WEIGHTS, *store.CHECKPOINTS)
