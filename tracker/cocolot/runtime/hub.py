"""Weights from a pinned revision on the model hub, or from a directory that the user names."""

from dataclasses import dataclass
from pathlib import Path

from cocolot.errors import CocolotError
from cocolot.runtime.digests import get_file_digest
from cocolot.runtime.settings import cache_folder

FILE = "model.safetensors"
# Mirrors advise a huge HF_HUB_ETAG_TIMEOUT. Above 2**31 milliseconds, the HTTP client raises OverflowError.
MAX_TIMEOUT_SECONDS = 86400


@dataclass(frozen=True)
class HubWeights:
    """`sha256` is the digest of the repository's `FILE` at the commit `revision`."""

    name: str
    repository: str
    revision: str
    sha256: str
    licence: str = "Apache-2.0"

    @property
    def relative_path(self) -> str:
        """The file's path inside a user's weights directory."""
        return f"{self.repository.rpartition('/')[2]}/{FILE}"

    def cached(self, directory: Path | None = None) -> Path | None:
        """Return the file in `directory` or, without one, in the hub's cache. None if it is missing."""
        if directory is not None:
            path = directory / self.relative_path
            return path if path.is_file() else None
        from huggingface_hub import try_to_load_from_cache

        cached_path = try_to_load_from_cache(self.repository, FILE, revision=self.revision)
        return Path(cached_path) if isinstance(cached_path, str) else None

    def fetch(self, directory: Path | None = None) -> Path:
        """Return the file. Without a `directory`, download it if the hub's cache has no intact copy."""
        path = self.cached(directory)
        if path and (directory or self._is_intact(path)):
            return path
        url = f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{FILE}"
        if directory is not None:
            raise CocolotError(f"The weights {directory / self.relative_path} are missing. Save {url} there.")
        from huggingface_hub import constants, hf_hub_download

        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
        hint = f"save {url} as DIR/{self.relative_path} and set COCOLOT_WEIGHTS=DIR"
        try:
            path = Path(hf_hub_download(self.repository, FILE, revision=self.revision, force_download=bool(path)))
        except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
            raise CocolotError(
                f"{f'{path} is corrupt. ' if path else ''}The weights of {self.repository} cannot be fetched "
                f"({type(error).__name__}). Connect to the network and run `cocolot weights --fetch {self.name}`, "
                f"or {hint}."
            ) from error
        if not self._is_intact(path):
            raise CocolotError(f"The download {path} does not have the SHA-256 {self.sha256}. Try again, or {hint}.")
        return path

    def _is_intact(self, path: Path) -> bool:
        return get_file_digest(path, cache_folder()) == self.sha256


SAM_TINY = HubWeights(
    "sam2.1-tiny",
    "facebook/sam2.1-hiera-tiny",
    "de431c4043854a71d8101e17995dfe596bf101a5",
    "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
)
SAM_SMALL = HubWeights(
    "sam2.1-small",
    "facebook/sam2.1-hiera-small",
    "ee5bba1d82bb8749febdf90f45e84b687142ba03",
    "0a4067b11ce1e23d5229203f11c718a823060d15a4b23fa2372a7d4b77cbbc60",
)
RESNET18 = HubWeights(
    "resnet18",
    "timm/resnet18.a1_in1k",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
)
DINOV2 = HubWeights(
    "dinov2-small",
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
)

DEFAULT_WEIGHTS = (SAM_TINY, RESNET18, DINOV2)
HUB_WEIGHTS = (*DEFAULT_WEIGHTS, SAM_SMALL)
