"""The checkpoints of the paper's system: where their authors publish them, and where imported copies are kept."""

from dataclasses import dataclass
from pathlib import Path

from cocolot.errors import CocolotError

IMPORT_COMMAND = "cocolot weights --from DIR"
_COCOLOT_FOLDER = "https://drive.google.com/drive/folders/1W_ePPy5HoLgcGbUE5Gh_0HZ034szvSiQ"


@dataclass(frozen=True)
class Checkpoint:
    """`entry` is the key that holds the tensors in `file`, if any. Keys that start with one of `unused` are dropped."""

    name: str
    file: str
    source: str
    licence: str
    entry: str | None = None
    unused: tuple[str, ...] = ()

    @property
    def remedy(self) -> str:
        return (
            f"Download {self.file} from {self.source} into a folder DIR and run `{IMPORT_COMMAND}`. "
            f"Its licence: {self.licence}."
        )

    def path(self, cache: Path) -> Path:
        return cache / "weights" / f"{self.name}.safetensors"

    def require(self, cache: Path) -> Path:
        """The imported copy, or an error that says how to get one."""
        if not self.path(cache).is_file():
            raise CocolotError(
                f"The checkpoint {self.name} has not been imported. {self.remedy} `cocolot weights` lists the others."
            )
        return self.path(cache)


STARK = Checkpoint("stark-st50", "STARKST_ep0050.pth.tar", _COCOLOT_FOLDER, "MIT", "net")
SUPERDIMP = Checkpoint(
    "superdimp",
    "super_dimp.pth.tar",
    _COCOLOT_FOLDER,
    "GPL-3.0",
    "net",
    ("feature_extractor.layer4.", "feature_extractor.fc."),
)
METRIC = Checkpoint(
    "metric-net", "metric_model.pt", _COCOLOT_FOLDER, "none stated by LTMU", None, ("model.fc.", "classifier.")
)
META_UPDATER = Checkpoint(
    "meta-updater",
    "lstm_model.ckpt-220000",
    "the folder dimp_mu_votlt of https://github.com/matteo-dunnhofer/CoCoLoT",
    "MIT (LTMU's work, in the MIT-licensed release of CoCoLoT)",
)
MDNET = Checkpoint(
    "mdnet",
    "mdnet_imagenet_vid.pth",
    "the folder models of https://github.com/hyeonseobnam/py-MDNet",
    "POSTECH's, for individual research only",
    "shared_layers",
)

CHECKPOINTS = (STARK, SUPERDIMP, METRIC, META_UPDATER, MDNET)
