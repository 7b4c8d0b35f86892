"""Tells the user's words from what a client wrote around them, by the rules of `markers.toml`."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from prompt_layers.errors import BadConfig
from prompt_layers.language.phrase_search import Phrases

_BUILT_IN = Path(__file__).with_suffix(".toml")
_HEAD, _TAIL = 1500, 500

_Phrase = Annotated[str, Field(min_length=1)]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class _Rule(_Strict):
    starts: str = ""
    contains: tuple[_Phrase | tuple[_Phrase, ...], ...] = ()
    matches: re.Pattern[str] | None = None

    @model_validator(mode="after")
    def _says_something(self) -> "_Rule":
        if not (self.starts or self.contains or self.matches):
            raise ValueError("a rule needs `starts`, `contains` or `matches`")
        return self


class _Opening(_Rule):
    starts: _Phrase


class _Span(_Strict):
    open: _Phrase
    close: _Phrase
    to_last: bool = False


class _Block(_Strict):
    starts: _Phrase
    ends: str = ""
    with_next: bool = False


class _File(_Strict):
    housekeeping: tuple[_Rule, ...] = ()
    subagent_tasks: tuple[_Phrase, ...] = ()
    heartbeats: tuple[_Phrase, ...] = ()
    group_chats: tuple[_Phrase, ...] = ()
    envelopes: tuple[re.Pattern[str], ...] = ()
    envelope_ends: tuple[_Phrase, ...] = ()
    role_play: tuple[_Rule, ...] = ()
    personas: tuple[_Rule, ...] = ()
    characters: tuple[_Rule, ...] = ()
    services: tuple[_Rule, ...] = ()
    stories: tuple[_Rule, ...] = ()
    wrappers: tuple[_Span, ...] = ()
    user_tags: tuple[_Phrase, ...] = ()
    tool_results: tuple[_Opening, ...] = ()
    tool_answers: tuple[_Phrase, ...] = ()
    summaries: tuple[_Phrase, ...] = ()
    asides: tuple[_Span, ...] = ()
    blocks: tuple[_Block, ...] = ()
    interruptions: tuple[_Phrase, ...] = ()


class _Rules:
    def __init__(self, rules: Iterable[_Rule]) -> None:
        self._rules = [
            (
                rule.starts.lower(),
                [[each.lower() for each in ([entry] if isinstance(entry, str) else entry)] for entry in rule.contains],
                rule.matches and re.compile(rule.matches.pattern, re.IGNORECASE),
            )
            for rule in rules
        ]
        self._starts = tuple(start for start, _, _ in self._rules if start)
        self._without_start = [rule for rule in self._rules if not rule[0]]
        self._phrases = Phrases(each for _, entries, _ in self._rules for entry in entries for each in entry)
        self._all_have_phrases = all(entries for _, entries, _ in self._without_start)

    def match(self, text: str) -> bool:
        if not text:
            return False
        text = _ends(text).lstrip().replace("’", "'")
        lower = text.lower()
        found = self._phrases.found_in(lower)
        opens = lower.startswith(self._starts)
        if self._all_have_phrases and not (found or opens):
            return False
        holds = found.__contains__
        for start, entries, pattern in self._rules if opens else self._without_start:
            if lower.startswith(start):
                for phrases in entries:
                    if not any(map(holds, phrases)):
                        break
                else:
                    if pattern is None or pattern.search(text):
                        return True
        return False


def _ends(text: str) -> str:
    """The part of a text that rules are tried on."""
    return text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]}\n{text[-_TAIL:]}"


class Markers:
    """`user_words` and `assistant_words` run on every message of every request, so each begins with a quick way out."""

    def __init__(self, files: Sequence[_File]) -> None:
        self.is_housekeeping = _Rules(rule for file in files for rule in file.housekeeping).match
        self.opens_housekeeping = _Rules(rule for file in files for rule in file.housekeeping if rule.starts).match
        self.summaries = tuple(phrase for file in files for phrase in file.summaries)
        self._is_role_play = _Rules(rule for file in files for rule in file.role_play).match
        self._gives_persona = _Rules(rule for file in files for rule in file.personas).match
        self._describes_character = _Rules(rule for file in files for rule in file.characters).match
        self._describes_service = _Rules(rule for file in files for rule in file.services).match
        self._describes_story = _Rules(rule for file in files for rule in file.stories).match
        # These rules take milliseconds, and an app sends the same instructions with every request.
        self._is_fiction = lru_cache(maxsize=64)(self._describes_fiction)
        self._is_tool_result = _Rules(rule for file in files for rule in file.tool_results).match
        self._result_starts = tuple(rule.starts for file in files for rule in file.tool_results)
        self._tool_answers = tuple(start for file in files for start in file.tool_answers)
        self._user_tags = [tag for file in files for tag in file.user_tags]
        self._tag_starts = tuple(f"<{tag}" for tag in self._user_tags)
        self._wrappers = [span for file in files for span in file.wrappers]
        self._asides = [span for file in files for span in file.asides]
        self._blocks = [block for file in files for block in file.blocks]
        self._interruptions = tuple(start for file in files for start in file.interruptions)
        self._untagged_wrappers = _untagged(self._wrappers)
        self._untagged_asides = _untagged(self._asides)
        self._envelopes = [envelope for file in files for envelope in file.envelopes]
        self._envelope_ends = [phrase for file in files for phrase in file.envelope_ends]
        self._subagent_tasks = tuple(start for file in files for start in file.subagent_tasks)
        self._heartbeats = tuple(start for file in files for start in file.heartbeats)
        self._group_chats = [phrase for file in files for phrase in file.group_chats]

    def is_subagent_task(self, text: str) -> bool:
        return self._without_envelopes(text).startswith(self._subagent_tasks)

    def is_heartbeat(self, text: str) -> bool:
        return self._without_envelopes(text).startswith(self._heartbeats)

    def is_from_group(self, text: str) -> bool:
        return any(phrase in text for phrase in self._group_chats)

    def user_starts_role_play(self, words: str) -> bool:
        return self._is_role_play(words) or self._gives_persona(words)

    def instructions_start_role_play(self, *instructions: str) -> bool:
        """A persona counts only with a sign of fiction, since a wrong yes stops saving for all users of an app."""
        if any(map(self._is_role_play, instructions)):
            return True
        return any(map(self._gives_persona, instructions)) and self._is_fiction(*map(_ends, instructions))

    def _describes_fiction(self, *texts: str) -> bool:
        if any(map(self._describes_story, texts)):
            return True
        return any(map(self._describes_character, texts)) and not any(map(self._describes_service, texts))

    def user_words(self, text: str) -> str | None:
        """None if the user had no part in it."""
        inner = self._without_envelopes(text)
        if (text and not inner) or inner.startswith(self._subagent_tasks) or inner.startswith(self._heartbeats):
            return None
        return self._without_wrappers(inner)

    def _without_envelopes(self, text: str) -> str:
        """They count only at the start, or a quoted document could pose as one and so shed its wrapper."""
        start = 0
        for envelope in self._envelopes:
            if found := envelope.match(text, start):
                start = found.end()
        if not start:
            return text
        inner = text[start:]
        for phrase in self._envelope_ends:
            inner = inner.partition(phrase)[0]
        return inner.strip()

    def _without_wrappers(self, text: str) -> str | None:
        if text.startswith(self._result_starts) and self._is_tool_result(text[:1000].partition("\n")[0] + "\n"):
            return self._tagged(text) if text.startswith(self._tool_answers) else None
        if "<" not in text and not any(map(text.__contains__, self._untagged_wrappers)):
            return text
        rest = text
        for span in self._wrappers:
            rest = _without(rest, span)
        if len(rest) < len(text):
            return self._tagged(rest) or rest.strip() or None
        opens_with_tag = text.lstrip().startswith(self._tag_starts)
        return (self._tagged(text) if opens_with_tag else None) or text

    def words_in_blocks(self, texts: Sequence[str]) -> str | None:
        """As `user_words`, for a message whose client keeps its own text in blocks of their own."""
        kept = []
        announced = False
        for text in texts:
            rule = self._block_rule(text.strip())
            if not (rule or announced or text.startswith(self._interruptions)):
                kept.append(text)
            announced = rule.with_next if rule else False
        return self.user_words("\n".join(kept)) if kept or not texts else None

    def after_interruption(self, texts: Sequence[str]) -> Sequence[str]:
        """The blocks that follow the user's stopping of a tool. There are none if no tool was stopped."""
        for at, text in enumerate(texts):
            if text.startswith(self._interruptions):
                return texts[at + 1 :]
        return ()

    def _block_rule(self, text: str) -> _Block | None:
        return next((rule for rule in self._blocks if text.startswith(rule.starts) and text.endswith(rule.ends)), None)

    def assistant_words(self, text: str) -> str:
        """The same for a reply and for its copy in a later history, since conversations are known by their hashes."""
        if "<" not in text and not self._untagged_asides:
            return text
        rest = text
        for span in self._asides:
            rest = _without(rest, span)
            if rest.lstrip().startswith(span.open):
                rest = ""  # it broke off in mid-thought
        # Some chat templates open the block themselves, so that only its end is in the reply.
        if "\n</think>" in rest and "<think>" not in rest:
            rest = rest.partition("\n</think>")[2]
        return rest.strip() if len(rest) < len(text) else text

    def _tagged(self, text: str) -> str | None:
        for tag in self._user_tags:
            starts = [at for ending in "> " if (at := text.find(f"<{tag}{ending}")) >= 0]
            if starts and (end := text.find(f"</{tag}>", min(starts))) >= 0:
                return text[min(starts) : end].partition(">")[2].strip() or None
        return None


def _untagged(spans: Iterable[_Span]) -> list[str]:
    return [span.open for span in spans if "<" not in span.open + span.close]


def _without(text: str, span: _Span) -> str:
    kept: list[str] = []
    at = 0
    find_close = text.rfind if span.to_last else text.find
    while (start := text.find(span.open, at)) >= 0 and (end := find_close(span.close, start + len(span.open))) >= 0:
        kept.append(text[at:start])
        at = end + len(span.close)
    return "".join(kept) + text[at:] if at else text


def load_markers(extra: Path | None = None) -> Markers:
    return Markers([_read(path) for path in (_BUILT_IN, extra) if path])


def _read(path: Path) -> _File:
    try:
        data = path.expanduser().read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        return _File(**tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n")))
    except OSError as error:
        raise BadConfig(f"Cannot read the markers file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadConfig(f"Cannot read the markers file {path}: it is not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        raise BadConfig(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise BadConfig(f"Bad marker in {path} ({'.'.join(map(str, first['loc'][:3]))}): {first['msg']}") from None
