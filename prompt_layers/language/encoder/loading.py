"""Getting the encoder: downloaded and converted once for the machine, loaded once for the process."""

import logging
import shutil
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from prompt_layers.errors import EmbedderUnavailable

if TYPE_CHECKING:
    from prompt_layers.language.encoder.model import Encoder

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_FOLDER = "encoder-1"
"""Change it whenever the conversion changes."""

log = logging.getLogger(__name__)
_loading = threading.Lock()
_loaded: dict[Path, "Encoder"] = {}


def cache_folder() -> Path:
    """Inside the Hugging Face cache, so that one copied folder serves a machine without network."""
    from huggingface_hub import constants

    return Path(constants.HF_HOME) / "memstrata" / _FOLDER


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
                    _prepare(folder)
                _loaded[folder] = Encoder(folder)
            except Exception as error:  # The hub's client and onnxruntime have no base class for their errors.
                raise EmbedderUnavailable(f"Cannot load {MODEL} into {folder}: {type(error).__name__}") from error
        return _loaded[folder]


def _prepare(folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    from prompt_layers.language.encoder.conversion import convert

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if folder.is_dir():
            return  # Another process has done it meanwhile.
        made = Path(scratch, "encoder")
        made.mkdir()
        shutil.copyfile(hf_hub_download(MODEL, "sentencepiece.bpe.model"), made / "tokenizer.model")
        convert(Path(hf_hub_download(MODEL, "model.safetensors")), made)
        made.rename(folder)
