"""The multilingual sentence encoder, on onnxruntime. Everything here blocks: call it from a thread."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

from prompt_layers.language.words import storable

Floats = NDArray[np.float32]

WIDTH = 384
MOST_TOKENS = 128
"""The model was trained on texts up to this length."""

_CHARS_A_TOKEN = 16
_START = 0
_END = 2
_UNKNOWN = 3


@dataclass(frozen=True, slots=True)
class Encoding:
    text: str
    spans: list[tuple[int, int]]
    """Where each token stands in the text, with the space before it."""
    states: Floats
    """A row for the start mark, each token and the end mark: its states in several layers, the last layer last."""

    @property
    def vector(self) -> Floats:
        """The text's meaning, of length 1."""
        mean = self.states[:, -WIDTH:].mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), np.float32)


class Encoder:
    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        # One short text gains nothing from more threads, and their spinning would starve the chat.
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(folder / "graph.onnx", options, ["CPUExecutionProvider"])
        self._tokenizer = SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
        self._words = np.load(folder / "words.npy", mmap_mode="r")
        self._scales = np.load(folder / "scales.npy")

    def encode(self, text: str, most_tokens: int = MOST_TOKENS) -> Encoding:
        """Reads only its first tokens. One text at a time: a quantised model scales by all it is given."""
        text = storable(text[: most_tokens * _CHARS_A_TOKEN])
        tokens = self._tokenizer.encode(text, return_type="offset_mapping")
        # The model's vocabulary is the tokenizer's, moved up by one.
        ids = [_START, *(number + 1 if number else _UNKNOWN for number in tokens["ids"][: most_tokens - 2]), _END]
        words = self._words[ids] * self._scales[ids, None]
        [states] = self._session.run(None, {"words": words, "positions": np.arange(len(ids), dtype=np.int64)})
        return Encoding(text, tokens["offsets"][: most_tokens - 2], states)
