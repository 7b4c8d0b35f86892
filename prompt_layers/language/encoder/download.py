"""Fetching the encoder's weights from Hugging Face and converting them, once for all processes of a machine."""

import logging
import shutil
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import hf_hub_download
from tqdm import tqdm

from prompt_layers.language.encoder.conversion import convert

log = logging.getLogger(__name__)


def download(model: str, folder: Path) -> None:
    """`folder` appears whole, or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if folder.is_dir():
            return  # Another process has done it meanwhile.
        tokenizer = hf_hub_download(model, "sentencepiece.bpe.model", tqdm_class=_SilentBar)
        weights = hf_hub_download(model, "model.safetensors", tqdm_class=_LoggedBar)
        unfinished = folder.with_suffix(".unfinished")
        unfinished.mkdir(exist_ok=True)
        shutil.copyfile(tokenizer, unfinished / "tokenizer.model")
        convert(Path(weights), unfinished)
        unfinished.rename(folder)
        log.info("The encoder is ready")


class _SilentBar(tqdm):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(total=options.get("total"), initial=options.get("initial", 0), mininterval=0)

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        """Writes nothing."""


class _LoggedBar(_SilentBar):
    """A line in the log for each tenth, which suits a terminal and a container alike."""

    _tenths = -1

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if self.total and (tenths := 10 * self.n // self.total) > self._tenths:
            self._tenths = tenths
            log.info(
                "Downloading the encoder, once: %d%% of %d MB. Chat works meanwhile", 10 * tenths, self.total // 10**6
            )
