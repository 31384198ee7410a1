"""Loading the embedding model, which is optional, large and perhaps not yet downloaded."""

import hashlib
import json
import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.folders import make_private_folder

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"
_FILES = [*_WEIGHTS, _POOLING, "config.json", "tokenizer*.json", "special_tokens_map.json"]
RETRY_AFTER_SECONDS = 3600
_CHECK = "Check `embeddings` under [context] in stillframe.toml"
_log = logging.getLogger(__name__)
# fastembed's list of custom models is global.
_registering = threading.Lock()


class Embedder:
    def __init__(self, folder: Path) -> None:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

        weights = _weights_in(folder)
        if weights is None:
            raise FileNotFoundError(f"{folder} has neither {' nor '.join(_WEIGHTS)}")
        stat = (folder / weights).stat()
        # It changes whenever the vectors would.
        self.identity = _digest(f"{folder.resolve()} {stat.st_size} {stat.st_mtime_ns}")
        pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).is_file() else {}
        name = f"stillframe/{self.identity}"
        with _registering:
            if all(known["model"] != name for known in TextEmbedding.list_supported_models()):
                TextEmbedding.add_custom_model(
                    name,
                    pooling=PoolingType.CLS if pooling.get("pooling_mode_cls_token") else PoolingType.MEAN,
                    normalization=True,
                    sources=ModelSource(hf=name),
                    dim=json.loads((folder / "config.json").read_bytes())["hidden_size"],
                    model_file=weights,
                )
        # More threads gain little on short texts, and spin on the cores that queries need.
        self._model = TextEmbedding(
            name, cache_dir=str(folder), specific_model_path=str(folder), local_files_only=True, threads=1
        )
        # A model with other inputs fails here, and not in the middle of a request.
        self.embed([name])

    def embed(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        """Return one row of length 1 for each text."""
        import numpy as np

        return np.array(list(self._model.embed(texts, batch_size=32)), dtype=np.float32)


class EmbedderSource:
    """Loads one model on first use. A failure is remembered for an hour, a failed download by other processes too."""

    def __init__(self, setting: str, project: Path, state: Path) -> None:
        self._setting = setting
        self._project = project
        self._failed_download = state / f"{_digest(setting)}.failed"
        self._lock = threading.Lock()
        self._loaded: Embedder | None = None
        self._retry_at = 0.0

    def get(self) -> Embedder:
        """Raises NotCompleted if the model cannot be had."""
        if not find_spec("fastembed"):
            raise _unavailable('is not installed. In the source folder, run: pip install ".[embeddings]"')
        with self._lock:
            if not self._loaded and time.monotonic() >= self._retry_at:
                try:
                    self._loaded = Embedder(self._folder())
                except NotCompleted:
                    raise
                # The hub's client, the tokenizer and the ONNX runtime share no base class of errors.
                except Exception as error:
                    _log.warning("The embedding model %r cannot be loaded: %s", self._setting, error)
                    self._retry_at = time.monotonic() + RETRY_AFTER_SECONDS
        if not self._loaded:
            raise _unavailable(f"cannot be loaded. {_CHECK}")
        return self._loaded

    def _folder(self) -> Path:
        folder = self._project / Path(self._setting).expanduser()
        if folder.is_dir() or self._setting.startswith(("/", ".", "~")):
            return folder
        from huggingface_hub import snapshot_download

        with suppress(OSError):
            cached = Path(snapshot_download(self._setting, allow_patterns=_FILES, local_files_only=True))
            if _weights_in(cached) and (cached / "tokenizer.json").is_file():
                return cached
        if not self._download_failed_lately():
            try:
                return Path(snapshot_download(self._setting, allow_patterns=_FILES))
            except Exception as error:
                _log.warning("The embedding model %r cannot be downloaded: %s", self._setting, error)
                make_private_folder(self._failed_download.parent, durably=False)
                self._failed_download.touch()
        raise _unavailable(f"could not be downloaded, which is tried again after an hour. {_CHECK}")

    def _download_failed_lately(self) -> bool:
        with suppress(OSError):
            return time.time() - self._failed_download.stat().st_mtime < RETRY_AFTER_SECONDS
        return False


def _weights_in(folder: Path) -> str | None:
    return next((name for name in _WEIGHTS if (folder / name).is_file()), None)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _unavailable(reason: str) -> NotCompleted:
    # Callers read this, so the cause, which may hold paths and addresses, goes to the log.
    return NotCompleted("no_embeddings", f"Tables were ranked by words alone: the embedding model {reason}.")
