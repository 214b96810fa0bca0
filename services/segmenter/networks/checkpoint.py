"""A pretrained model's settings and weights, from a folder or the Hugging Face hub."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError, safe_open

from ...common.arrays import Singles
from ...common.errors import ModelUnavailable
from ...common.waits import explain_wait

FILES = ("config.json", "model.safetensors")
_MEGABYTE = 10**6


@dataclass(frozen=True)
class Release:
    revision: str
    sha256: dict[str, str]  # of each file


# Our own weights were fitted to the outputs of exactly these.
RELEASES = {
    "facebook/sam2.1-hiera-tiny": Release(
        "de431c4043854a71d8101e17995dfe596bf101a5",
        {
            "config.json": "860aff9751b139d83a4ad7df1e5535416fded533e0ead02625edbefcb9953cce",
            "model.safetensors": "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
        },
    ),
    "facebook/dinov2-small": Release(
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        {
            "config.json": "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
            "model.safetensors": "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        },
    ),
    "facebook/detr-resnet-50": Release(
        "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
        {
            "config.json": "e7bcf3992363f27717a863f14b193140ad2e41d4338ee012730e58a92cae17e6",
            "model.safetensors": "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
            "preprocessor_config.json": (
                "0673fea2a6d3cf92cdbab3c7426c0ecdf8a4729a2a4d5199033dcd66a2b8759b"
            ),
        },
    ),
}


@dataclass(frozen=True)
class Checkpoint:
    source: str  # a folder or a hub name
    setting: str  # the variable that changes the source
    config: dict[str, Any]
    weights: Any  # an open safetensors file
    prefix: str = ""

    @classmethod
    def open(cls, source: str, setting: str) -> Self:
        try:
            config, weights = (fetch(source, name) for name in FILES)
            return cls(source, setting, json.loads(config.read_bytes()), safe_open(weights, "np"))
        except (OSError, ValueError, SafetensorError) as error:
            raise _unavailable(source, setting, error) from error

    def __truediv__(self, name: str | int) -> Self:
        return replace(self, prefix=f"{self.prefix}{name}.")

    def __getitem__(self, name: str) -> Singles:
        try:
            return np.asarray(self.weights.get_tensor(self.prefix + name), np.float32)
        except SafetensorError as error:  # it is some other kind of model
            raise _unavailable(self.source, self.setting, error) from error

    def affine(self, name: str) -> tuple[Singles, Singles]:
        """A layer's weight and bias, with a 1x1 convolution's spare axes dropped."""
        weight = self[f"{name}.weight"]
        return weight[:, :, 0, 0] if weight.shape[2:] == (1, 1) else weight, self[f"{name}.bias"]


def _unavailable(source: str, setting: str, error: Exception) -> ModelUnavailable:
    cause = str(error).strip().partition("\n")[0]
    return ModelUnavailable(
        f"The model {source} could not be loaded ({cause}). Let this machine reach huggingface.co "
        f"once, or set {setting} to a folder that holds the model's {' and '.join(FILES)}, or do "
        "without it: use --method classic, or for sessions the geometry lexicon."
    )


def local_folder(source: str) -> Path | None:
    """None if the source is a name on the hub."""
    folder = Path(source).expanduser()
    return folder if folder.is_dir() or folder.is_absolute() else None


def fetch(source: str, name: str) -> Path:
    """One of a model's files. Those of RELEASES must be the very ones."""
    if folder := local_folder(source):
        return folder / name
    if (release := RELEASES.get(source)) is None:
        return _from_hub(source, name, "main")
    path = None
    with suppress(OSError):
        path = _from_hub(source, name, release.revision)
    path = path or _from_hub(source, name, "main")  # some mirrors serve nothing else
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != release.sha256[name]:
            raise OSError(
                f"{path.resolve()} is damaged or not from revision {release.revision}: delete it"
            )
    return path


def _from_hub(source: str, name: str, revision: str) -> Path:
    import huggingface_hub

    # Asking the cache first keeps every later start quick and off the network.
    cached = huggingface_hub.try_to_load_from_cache(source, name, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    bar = _progress_of(source)
    try:
        return Path(
            huggingface_hub.hf_hub_download(source, name, revision=revision, tqdm_class=bar)
        )
    except Exception as error:  # the hub's HTTP library has exceptions of its own
        raise OSError(str(error) or type(error).__name__) from error


def _progress_of(source: str) -> type:
    """A bar for the hub's library that says each tenth, as lines that a server can pass on."""
    from tqdm import tqdm

    class Progress(tqdm):  # type: ignore[misc]
        tenths_said = -1  # shared, since the library may keep two bars for a file

        def display(self, *_: object, **__: object) -> None:
            total = self.total or 0
            if total > _MEGABYTE and (tenths := 10 * self.n // total) > Progress.tenths_said:
                Progress.tenths_said = tenths
                done = f"{self.n / _MEGABYTE:.0f} of {total / _MEGABYTE:.0f} MB"
                explain_wait(f"Downloading {source}, only this once: {done}")

        def close(self) -> None:
            if not self.disable:
                self.display()
            self.leave = False
            super().close()

    return Progress
