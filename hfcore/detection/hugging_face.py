"""Object-detection models of Hugging Face's `transformers`, which the `assist` extra installs.

Only a model's JSON files and safetensors weights are read, so no code that comes with it can run.
"""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hfcore.errors import CancelledError, HyperframeError, Progress
from hfcore.timing.units import Array

DEFAULT_MODEL = "PekingU/rtdetr_v2_r18vd"
"""docs/detection.md says why."""
KNOWN_MODELS = (DEFAULT_MODEL, "PekingU/rtdetr_v2_r50vd", "facebook/detr-resnet-50")
NOT_DOWNLOADED = "model_not_downloaded"
HOW_TO_INSTALL = (
    'Detection with a Hugging Face model needs the assist extra. Run pip install ".[assist]" in '
    "hfviewer's checkout, or ./run assist if you start it with ./run."
)
_PACKAGES = ("torch", "torchvision", "transformers", "timm", "PIL")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILES = ["*.json", "*.safetensors"]


def has_assist() -> bool:
    return all(map(find_spec, _PACKAGES))


class HuggingFaceDetector:
    def __init__(self, folder: Path) -> None:
        import torch
        import transformers

        safely = {"local_files_only": True, "trust_remote_code": False}
        self._processor = transformers.AutoImageProcessor.from_pretrained(folder, **safely)
        model, report = transformers.AutoModelForObjectDetection.from_pretrained(
            folder, use_safetensors=True, output_loading_info=True, **safely
        )
        # Weights that the file lacks would be random, and so would the boxes.
        if missing := dict(model.named_parameters()).keys() & set(report["missing_keys"]):
            raise ValueError(f"it has no weights for {min(missing)}")
        self.device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        self._model = model.to(self.device).eval()
        self.labels = [name for name in model.config.id2label.values() if name != "N/A"]

    def __call__(self, image: Array) -> list[tuple[tuple[float, ...], str, float]]:
        import torch

        inputs = self._processor(
            images=image, input_data_format="channels_last", return_tensors="pt"
        ).to(self.device)
        with torch.inference_mode():
            (found,) = self._processor.post_process_object_detection(
                self._model(**inputs), threshold=0, target_sizes=[image.shape[:2]]
            )
        names = self._model.config.id2label
        return [
            ((left, top, right - left, bottom - top), names[label], score)
            for (left, top, right, bottom), label, score in zip(
                *(found[key].tolist() for key in ("boxes", "labels", "scores")), strict=True
            )
        ]


def load_model(
    model: str | os.PathLike[str] | None, download: bool, progress: Progress
) -> HuggingFaceDetector:
    """A model from a folder or from the hub's cache. Only with `download` is the network used."""
    name = DEFAULT_MODEL if model is None else os.fspath(model)
    folder = Path(name).expanduser()
    is_folder = bool(name) and folder.is_dir()
    if not is_folder and not (isinstance(model, str | None) and _HUB_NAME.fullmatch(name)):
        raise HyperframeError(
            f"The model {name!r} is neither a folder, nor a name such as {DEFAULT_MODEL}, nor a "
            "function such as my_module:detect.",
            code="bad_model",
        )
    if not has_assist():
        raise HyperframeError(HOW_TO_INSTALL, code="needs_assist")
    if not is_folder:
        folder = _cached(name) or _downloaded(name, download, progress)
    if not _is_complete(folder):
        raise HyperframeError(
            f"{name} lacks a config.json or safetensors weights. Weights in a .bin file can run "
            "code, so they are not read: save the model again with save_pretrained.",
            code="bad_model",
        )
    progress(0, 0)
    try:
        with _quietly():
            return HuggingFaceDetector(folder)
    except Exception as error:  # transformers raises many kinds, and so does a broken install.
        raise HyperframeError(
            f"{name} cannot be loaded as an object detector ({_first_line(error)}). Choose a "
            "detector that transformers has built in. A model's own code is never run.",
            code="bad_model",
        ) from error


def _first_line(error: Exception) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:200].rstrip(".")


def _is_complete(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any(folder.glob("*.safetensors"))


def _cached(name: str) -> Path | None:
    """A download that was cancelled has only some of the files."""
    import huggingface_hub

    with suppress(ValueError):
        config = huggingface_hub.try_to_load_from_cache(name, "preprocessor_config.json")
        if isinstance(config, str) and _is_complete(Path(config).parent):
            return Path(config).parent
    return None


def _downloaded(name: str, allowed: bool, progress: Progress) -> Path:
    import huggingface_hub
    from huggingface_hub.utils import tqdm

    if not allowed:
        raise HyperframeError(
            f"The model {name} is not on this computer. To download it, name it as the model.",
            code=NOT_DOWNLOADED,
        )

    class Meter(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})

        def update(self, n: float = 1) -> None:
            super().update(n)
            if self.unit == "B":
                progress(int(self.n), int(self.total or 0))

    try:
        return Path(
            huggingface_hub.snapshot_download(name, allow_patterns=_FILES, tqdm_class=Meter)
        )
    except CancelledError:
        raise
    except Exception as error:  # The hub's client raises its own errors and its HTTP library's.
        others = " or ".join(known for known in KNOWN_MODELS if known != name)
        raise HyperframeError(
            f"{name} cannot be downloaded ({_first_line(error)}). Check the name and the "
            f"connection, or choose a model's folder, or try {others}.",
            code="download_failed",
        ) from error


@contextmanager
def _quietly() -> Iterator[None]:
    """Loading prints a progress bar, and a table of weights that do not matter."""
    from transformers.utils import logging

    level, had_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bar:
            logging.enable_progress_bar()
