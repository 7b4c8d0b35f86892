"""Texts as unit vectors. Everything here blocks: call it from a thread."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from prompt_layers.config import Config
from prompt_layers.errors import BadConfig, EmbedderUnavailable
from prompt_layers.language.encoder.loading import load_encoder
from prompt_layers.language.loading import load_analyzer
from prompt_layers.language.words import storable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float32]"
Encode: TypeAlias = Callable[[Sequence[str]], Floats]

MINILM = "Xenova/all-MiniLM-L6-v2"
ONNX_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TEXT_CHARS = 2_000
"""No model here reads further, and tokenising the rest would only cost time."""

_PASSAGE_TOKENS = 256
_BERT_ENGLISH_WORDS = 30_522
_UNRELATED = (
    "How long should rice be boiled?",
    "The invoice was paid on time.",
    "My laptop will not start after the update.",
    "We hiked up the valley with two dogs.",
    "Explain the causes of the French Revolution.",
    "A violin has four strings.",
    "Write a polite note to my landlord.",
    "Which planet has the most moons?",
)
_TEXT_REFUSED = (400, 413, 422)
_NOT_LATIN = re.compile(r"[^\W\d_a-zA-Z\u00c0-\u024f]")


class Embedder(ABC):
    """A text's vector does not depend on the texts that are embedded with it."""

    def __init__(self, name: str) -> None:
        self.name = name
        """Stored with the vectors: those of two names cannot be compared."""
        self.floor = 0.0
        """The usual cosine of unrelated texts, once loaded: near 0 for MiniLM, above 0.7 for E5."""
        self._english_only = False
        self._encode: Encode | None = None
        self._loading = threading.Lock()

    @property
    def ready(self) -> bool:
        return self._encode is not None

    def load(self) -> None:
        """May download the model. Does nothing once it has succeeded."""
        with self._loading:
            if self._encode is None:
                encode = self._open()
                rows = _unit(encode(_UNRELATED))
                pairs = float((rows @ rows.T).sum()) - len(rows)
                self.floor = min(max(pairs / (len(rows) * (len(rows) - 1)), 0), 0.9)
                self._encode = encode

    def understands(self, text: str) -> bool:
        """To an English model all texts of another script look alike."""
        return not self._english_only or 3 * len(_NOT_LATIN.findall(text)) < sum(map(str.isalpha, text))

    def embed(self, texts: Sequence[str]) -> Floats:
        """One row of length 1 for each text. Loads the model if need be."""
        import numpy as np

        if self._encode is None:
            self.load()
        assert self._encode is not None
        if not texts:
            return np.empty((0, 0), np.float32)
        return _unit(self._encode([storable(text[:TEXT_CHARS]).strip() or "." for text in texts]))

    def read(self, sentences: Sequence[str]) -> tuple[Floats, list[bool]]:
        """The vectors of a user's sentences, and which of them the model takes for sensitive."""
        return self.embed(sentences), [False] * len(sentences)

    @abstractmethod
    def _open(self) -> Encode: ...


class OnnxEmbedder(Embedder):
    """MiniLM from the Hugging Face cache, or a folder's model of the same build (BERT, mean pooling)."""

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__(f"onnx:{folder.name}" if folder else "minilm")
        self._folder = folder

    def _open(self) -> Encode:
        import numpy as np
        import onnxruntime
        from tokenizers import Tokenizer

        model, vocabulary = self._files()
        options = onnxruntime.SessionOptions()
        # One short text gains nothing from more threads, and their spinning would starve the chat.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        try:
            session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(str(vocabulary))
        except Exception as error:  # Both libraries raise plain `Exception`s.
            raise EmbedderUnavailable(f"Cannot load the model in {vocabulary.parent}: {error}") from error
        self._english_only = tokenizer.get_vocab_size() == _BERT_ENGLISH_WORDS
        tokenizer.no_padding()
        tokenizer.enable_truncation(_PASSAGE_TOKENS)
        inputs = {each.name for each in session.get_inputs()}

        def encode_one(text: str) -> Floats:
            ids = np.array([tokenizer.encode(text).ids], np.int64)
            feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            tokens = session.run(None, {name: value for name, value in feed.items() if name in inputs})[0][0]
            return np.asarray(tokens.mean(axis=0), np.float32)

        # One at a time: a quantised model takes its scales from the whole batch.
        return lambda texts: np.stack([encode_one(text) for text in texts])

    def _files(self) -> tuple[Path, Path]:
        if self._folder is None:
            return _from_hub(MINILM, ONNX_FILES[0]), _from_hub(MINILM, "tokenizer.json")
        model = next((path for name in ONNX_FILES if (path := self._folder / name).is_file()), None)
        vocabulary = self._folder / "tokenizer.json"
        if model is None or not vocabulary.is_file():
            raise EmbedderUnavailable(f"{self._folder} must hold tokenizer.json and one of {', '.join(ONNX_FILES)}")
        return model, vocabulary


class MultilingualEmbedder(Embedder):
    """The analyzer's encoder, which a process loads once for both."""

    def __init__(self) -> None:
        super().__init__("multilingual")

    def _open(self) -> Encode:
        import numpy as np

        encoder = load_encoder()
        return lambda texts: np.stack([encoder.encode(text, _PASSAGE_TOKENS).vector for text in texts])

    def read(self, sentences: Sequence[str]) -> tuple[Floats, list[bool]]:
        import numpy as np

        self.load()
        analyzer = load_analyzer()
        read = [(analyzer.read(sentence).vector, analyzer.is_sensitive(sentence)) for sentence in sentences]
        return np.array([vector for vector, _ in read], np.float32), [is_sensitive for _, is_sensitive in read]


class ServerEmbedder(Embedder):
    """Any server with OpenAI's `/v1/embeddings`."""

    BATCH = 32
    """The default limit of Text Embeddings Inference, the lowest among the common servers."""

    def __init__(self, model: str, url: str, key: str | None) -> None:
        super().__init__(f"server:{model}")
        self._model, self._url, self._key = model, url, key

    def _open(self) -> Encode:
        import numpy as np
        import openai

        # Given no key, the client would send this server OPENAI_API_KEY.
        client = openai.OpenAI(base_url=self._url, api_key=self._key or "none", max_retries=0, timeout=30)

        def ask(texts: Sequence[str]) -> Floats:
            try:
                answer = client.embeddings.create(model=self._model, input=list(texts), encoding_format="float")
                ordered = sorted(answer.data, key=lambda each: each.index or 0)
                rows = np.array([each.embedding for each in ordered], np.float32)
            # Neither message is passed on: a server may repeat the text in it.
            except openai.APIStatusError as error:
                if error.status_code in _TEXT_REFUSED and self.ready and len(texts[0]) + len(texts) > 2:
                    # Most likely a text is too long for it. Left so, it would hold up all of its user's indexing.
                    halves = (texts[: len(texts) // 2], texts[len(texts) // 2 :])
                    return np.vstack([*map(ask, halves)]) if halves[0] else ask([texts[0][: len(texts[0]) // 2]])
                raise EmbedderUnavailable(f"The embeddings server answered {error.status_code}") from None
            except openai.OpenAIError:
                raise EmbedderUnavailable("The embeddings server cannot be reached") from None
            except (AttributeError, TypeError, ValueError):
                rows = np.empty(0, np.float32)
            if rows.ndim != 2 or len(rows) != len(texts) or not rows.size or not np.isfinite(rows).all():
                raise EmbedderUnavailable("The embeddings server's answer is not one vector for each text")
            return rows

        return lambda texts: np.vstack([ask(texts[at : at + self.BATCH]) for at in range(0, len(texts), self.BATCH)])


def make_embedder(config: Config) -> Embedder | None:
    """Quick: nothing is loaded yet."""
    name = config.embedder
    if name.lower() == "none":
        return None
    if config.embedder_url:
        if "embedder" not in config.model_fields_set:
            raise BadConfig("With MEMSTRATA_EMBEDDER_URL, set MEMSTRATA_EMBEDDER to the name of that server's model.")
        key = config.embedder_key.get_secret_value() if config.embedder_key else None
        return ServerEmbedder(name, config.embedder_url, key)
    if name.lower() == "minilm":
        return OnnxEmbedder()
    if name.lower() == "multilingual":
        return MultilingualEmbedder()
    if (folder := Path(name).expanduser()).is_absolute() or folder.is_dir():
        return OnnxEmbedder(folder.absolute())
    raise BadConfig(
        f"Bad setting MEMSTRATA_EMBEDDER: {name!r} is not multilingual, minilm, none or a folder. "
        "A server's model needs MEMSTRATA_EMBEDDER_URL as well."
    )


def _unit(rows: Floats) -> Floats:
    import numpy as np

    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12), np.float32)


def _from_hub(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # Asked for a file that it has, the hub's client would still go online to look for a newer one.
    if isinstance(cached := try_to_load_from_cache(repository, file), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, file))
    except Exception as error:  # The hub's HTTP errors share no base class across its releases.
        raise EmbedderUnavailable(f"Cannot download {repository}: {type(error).__name__}") from error
