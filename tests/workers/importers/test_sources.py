import gzip
import io
import json
import random
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompt_layers import limits
from prompt_layers.errors import Invalid, TooLarge
from prompt_layers.language.words import storable
from tests.support.exports import chatgpt, claude, open_webui, pack, write
from workers.importers.decoding import Decoder
from workers.importers.files import Part
from workers.importers.history import PastConversation, Skipped
from workers.importers.sources import read_export
from workers.importers.stream import read_items

FIGS = chatgpt("figs", "Как укрыть 无花果? 🌳", "Wrap it.")
PLUMS = chatgpt("plums", "And plums?", "Leave them.")


def contents(path):
    return [entry.content for entry in read_export(path, path.name) if entry.content]


def names(path):
    return [each.id for each in contents(path) if isinstance(each, PastConversation)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_the_encoding_line_ends_and_order_of_fields_do_not_matter(tmp_path, encoding):
    saved = json.dumps([FIGS], ensure_ascii=False, indent=1, sort_keys=True).replace("\n", "\r\n").encode(encoding)
    assert contents(write(tmp_path / "a", saved)) == contents(write(tmp_path / "b", [FIGS]))


@pytest.mark.parametrize(
    "document",
    [[FIGS, PLUMS], {"conversations": [FIGS, PLUMS], "n": 2}, f"{json.dumps(FIGS)}\n{json.dumps(PLUMS)}\n".encode()],
)
def test_conversations_may_be_listed_wrapped_or_one_a_line(tmp_path, document):
    assert [each.id for each in contents(write(tmp_path / "export.txt", document))] == ["figs", "plums"]


def test_each_format_is_known_by_its_content(tmp_path):
    path = write(tmp_path / "x", [FIGS, claude("b", "Hi"), {"chat": open_webui("c", "Hi")}, {"odd": 1}])
    entries = [entry for entry in read_export(path, "x") if entry.content]
    assert [entry.source for entry in entries[:3]] == ["ChatGPT", "Claude", "Open WebUI"]
    assert entries[3].content == Skipped("in no known format", "entry")


SPLIT = {
    "my export/conversations-001.json": [PLUMS],
    "my export/conversations-000.json": [FIGS],
    "my export/conversations-002.json": [],
    "my export/user.json": b"not even JSON",
    "__MACOSX/my export/._conversations-000.json": b"\0\5\x16\7",
}


def test_a_split_export_is_read_from_an_archive_a_folder_or_an_archive_in_an_archive(tmp_path):
    for name, document in SPLIT.items():
        write(tmp_path / "folder" / name, document)
    archive = pack(tmp_path / "renamed.bin", SPLIT)
    outer = pack(tmp_path / "outer.zip", {"Activity/Conversations__1.zip": archive.read_bytes(), "report.json": {}})
    assert names(tmp_path / "folder") == names(archive) == names(outer) == ["figs", "plums"]


def test_a_folder_of_single_chats_may_hold_other_files(tmp_path):
    for name, document in {"a.json": open_webui("a", "Hi"), "b.json": {"theme": "dark"}, "c.json": b"// no"}.items():
        write(tmp_path / name, document)
    assert names(tmp_path) == ["a"]
    assert contents(tmp_path)[1:] == [Skipped("with no conversation in it", "file")] * 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "not JSON"),
        (b"<html>", "a web page"),
        (gzip.compress(b"[]"), "gzip"),
        (b"[]", "holds no conversations"),
        (b'{"unrelated": 1}', "not a ChatGPT, Claude"),
        (json.dumps([FIGS]).encode()[:-40], "cut short"),
        (b'[{"title": "hunter2",}]', "not valid JSON"),
        (b'[{"n": ' + b"9" * 5000 + b"}]", "not valid JSON"),
        (b'[{"n": 1e' + b"9" * 30 + b"}]", "not valid JSON"),
        ('[{"title": "Привет"}]'.encode("cp1251"), "not UTF-8"),
        (b"PK\3\4 and no more", "damaged or cut"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_wrong_file_is_named_with_the_cause_and_not_quoted(tmp_path, content, cause):
    with pytest.raises(Invalid, match=f"^odd.json: .*{cause}") as raised:
        contents(write(tmp_path / "odd.json", content))
    assert "hunter2" not in str(raised.value)


def test_a_missing_file_and_a_useless_archive_are_named(tmp_path):
    with pytest.raises(Invalid, match=r"gone\.zip: there is no such file"):
        contents(tmp_path / "gone.zip")
    with pytest.raises(Invalid, match=r"photos\.zip: holds no conversations\.json"):
        contents(pack(tmp_path / "photos.zip", {"a.png": b"x"}))
    with pytest.raises(Invalid, match=r"cut\.zip: conversations\.json: is cut short"):
        contents(pack(tmp_path / "cut.zip", {"conversations.json": b"[{"}))
    with pytest.raises(Invalid, match="not packed with Deflate"):
        contents(pack(tmp_path / "b.zip", {"conversations.json": [FIGS]}, zipfile.ZIP_BZIP2))


def test_deep_nesting_and_an_archive_bomb_are_refused(tmp_path):
    with pytest.raises(TooLarge, match="nested deeper"):
        contents(write(tmp_path / "deep.json", b"[" * 1_000_000))
    with pytest.raises(TooLarge, match="200 times its size"):
        contents(pack(tmp_path / "bomb.zip", {"conversations.json": b" " * 20_000_000}))


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("IMPORT_BYTES", "GB of JSON"),
        ("IMPORT_FILES", "files"),
        ("IMPORT_CONVERSATION_BYTES", "is larger than"),
        ("IMPORT_CONVERSATION_VALUES", "values"),
    ],
)
def test_each_limit_on_size_refuses(tmp_path, monkeypatch, limit, cause):
    archive = pack(tmp_path / "a.zip", {"conversations.json": [chatgpt("long", *["Hello"] * 400)], "user.json": {}})
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(TooLarge, match=cause):
        contents(archive)


def test_a_conversation_is_handed_out_before_the_rest_of_the_file_is_read(tmp_path):
    first = next(read_export(write(tmp_path / "a", [FIGS] * 2000), "a"))
    assert first.content.id == "figs" and first.done < first.total / 10


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**62), 2**62)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(st.dictionaries(st.text(max_size=3), VALUES, max_size=3), max_size=3))
def test_the_stream_gives_what_the_standard_parser_gives(document):
    saved = json.dumps(document).encode()
    assert [item.value for item in read_items(Part("a", len(saved), lambda: io.BytesIO(saved)))] == document


@settings(max_examples=200)
@given(st.text(st.sampled_from(["\\", "u", "d", "8", "🌳", "\ud83c", "\udf33", "я"])), st.integers(1, 13))
def test_half_an_emoji_is_replaced_wherever_a_chunk_ends(text, size):
    saved, decoder = json.dumps([text, "end"]).encode(), Decoder()
    decoded = b"".join(decoder.decode(saved[at : at + size]) for at in range(0, len(saved), size))
    assert json.loads(decoded) == [storable(json.loads(saved)[0]), "end"]


@pytest.mark.parametrize("packed", [False, True])
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, packed):
    document = [FIGS, claude("b", "Hi", "Hello"), open_webui("c", "Hi")]
    whole = (
        pack(tmp_path / "z", {"conversations.json": document}).read_bytes() if packed else json.dumps(document).encode()
    )
    rng, refused = random.Random(0), 0
    for _ in range(400):
        damaged = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(damaged))
            damaged[at : at + rng.choice([1, 1, 1, 20])] = bytes([rng.choice([*b'"{}[],:\\0', rng.randrange(256)])])
        try:
            contents(write(tmp_path / "odd", bytes(damaged)))
        except (Invalid, TooLarge) as error:
            assert str(error).startswith("odd: ")
            refused += 1
    assert refused > 100
