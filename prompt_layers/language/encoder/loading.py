"""Getting the encoder: downloaded and converted once for the machine, loaded once for the process."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from prompt_layers.errors import EmbedderUnavailable

if TYPE_CHECKING:
    from prompt_layers.language.encoder.model import Encoder

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_FOLDER = "encoder-1"
"""Change it whenever the conversion changes."""

_loading = threading.Lock()
_loaded: dict[Path, "Encoder"] = {}


def cache_folder() -> Path:
    """Inside the Hugging Face cache, so that one copied folder serves a machine without network."""
    from huggingface_hub import constants

    return Path(constants.HF_HOME) / "memstrata" / _FOLDER


def is_loaded() -> bool:
    return bool(_loaded)


def is_downloaded() -> bool:
    return cache_folder().is_dir()


def load_encoder() -> "Encoder":
    """Blocks, the first time for as long as the download takes. Raises `EmbedderUnavailable`."""
    from prompt_layers.language.encoder.model import Encoder

    folder = cache_folder()
    with _loading:
        if folder not in _loaded:
            try:
                if not folder.is_dir():
                    from prompt_layers.language.encoder.download import download

                    download(MODEL, folder)
                _loaded[folder] = Encoder(folder)
            except Exception as error:  # The hub's client and onnxruntime have no base class for their errors.
                raise EmbedderUnavailable(
                    f"Cannot load the encoder {MODEL} into {folder}: {type(error).__name__}."
                ) from error
        return _loaded[folder]
