import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import exports
from tests.support.exports import START, said
from workers.importers import chatgpt, claude, open_webui
from workers.importers.fields import time_of
from workers.importers.history import PastConversation, SavedMemory, Skipped


def texts(conversation):
    return [message.text for message in conversation.messages]


def test_chatgpt_follows_the_branch_that_the_user_kept():
    item = exports.chatgpt("figs", "How?", "Kept.")
    item["mapping"]["other"] = {"parent": "figs-0", "message": said("assistant", "Newer.", create_time=START + 9)}
    assert texts(chatgpt.read(item)) == ["How?", "Kept."]
    del item["current_node"]
    assert texts(chatgpt.read(item)) == ["How?", "Newer."]


def test_chatgpt_leaves_out_what_the_user_never_saw():
    item = exports.chatgpt(
        "figs",
        said("system", "You are ChatGPT."),
        said("user", "Profile", metadata={"is_visually_hidden_from_conversation": True}),
        said("user", "How?"),
        said("assistant", "", content={"content_type": "thoughts", "thoughts": [{"content": "Hm."}]}),
        said("assistant", "", content={"content_type": "reasoning_recap", "text": "Thought for 3 s"}),
        said("assistant", "Private.", channel="analysis"),
        said("assistant", "search('figs')", recipient="web"),
        said("tool", "Results"),
        said("assistant", "Wrap it."),
    )
    assert texts(chatgpt.read(item)) == ["How?", "Wrap it."]


def test_chatgpt_reads_the_text_among_images_and_sound():
    parts = [{"asset_pointer": "file://1"}, "What is this?", {"content_type": "audio_transcription", "text": "A fig?"}]
    item = exports.chatgpt("figs", said("user", "", content={"content_type": "multimodal_text", "parts": parts}))
    assert texts(chatgpt.read(item)) == ["What is this?\nA fig?"]


def test_chatgpt_citations_go_and_names_stay():
    reply = 'In \ue200entity\ue202["city","Izmir","Turkey"]\ue201 \ue203they dry\ue204.'
    reply += " \ue200cite\ue202turn0\ue201【4†web】"
    assert texts(chatgpt.read(exports.chatgpt("figs", "Where?", reply)))[1] == "In Izmir they dry."


def test_chatgpt_saved_memories_are_read_in_each_form():
    listed = {"content_type": "model_editable_context", "model_set_context": "1. [2023-01-01]. Has a fig tree."}
    item = exports.chatgpt(
        "figs",
        said("assistant", "", content=listed),
        said("user", "Note it."),
        said("assistant", "Lives in Lyon.", recipient="bio"),
        said("assistant", '{"cmd": ["add"], "contents": ["Plays the oboe."]}', recipient="bio"),
        said("assistant", "Forget that the user has a cat.", recipient="bio"),
    )
    assert chatgpt.read(item).memories == (
        SavedMemory("Has a fig tree.", 1_672_531_200),
        SavedMemory("Lives in Lyon.", START + 2, "figs-1"),
        SavedMemory("Plays the oboe.", START + 3, "figs-1"),
        SavedMemory("the user has a cat.", START + 4, "figs-1", forgets=True),
    )


def test_roles_and_flags_are_read_however_they_are_spelt():
    assert texts(chatgpt.read(exports.chatgpt("figs", said(" User", "How?")))) == ["How?"]
    assert isinstance(chatgpt.read(exports.chatgpt("figs", "How?", is_do_not_remember="True")), Skipped)


def test_a_loop_in_the_tree_ends():
    item = exports.chatgpt("figs", "How?", "So.")
    item["mapping"]["figs-0"]["parent"] = "figs-1"
    assert texts(chatgpt.read(item)) == ["How?", "So."]


def test_missing_ids_and_times_are_filled_in_the_same_way_as_the_conversation_grows():
    short = exports.chatgpt("figs", "How?", said("assistant", "So.", create_time=None), id=None, create_time=None)
    grown = exports.chatgpt("figs", "How?", "So.", "And then?", id=None)
    assert chatgpt.read(short).id == chatgpt.read(grown).id != chatgpt.read(exports.chatgpt("x", "Why?", id=None)).id
    assert [message.created_at for message in chatgpt.read(short).messages] == [START, START]


def test_claude_reads_text_blocks_only():
    blocks = [
        {"type": "thinking", "thinking": "Hm."},
        {"type": "text", "text": "Looking."},
        {"type": "tool_result", "content": [{"type": "text", "text": "Results"}]},
        {"type": "text", "text": "<antThinking>Hm.</antThinking>Wrap it."},
    ]
    assert texts(claude.read(exports.claude("figs", "How?", blocks))) == ["How?", "Looking.\n\nWrap it."]


def test_claude_falls_back_on_the_plain_text_of_older_exports():
    assert texts(claude.read({"chat_messages": [{"sender": "human", "text": "How?"}]})) == ["How?"]


def test_claude_follows_the_newest_branch_where_parents_are_given():
    item = exports.claude("figs", "How?", "Turned down.", "", "Kept.")
    for message, parent in zip(item["chat_messages"], ["0", "figs-0", "figs-1", "figs-0"], strict=True):
        message["parent_message_uuid"] = parent
    assert texts(claude.read(item)) == ["How?", "Kept."]


def test_an_empty_conversation_is_skipped():
    assert claude.read(exports.claude("figs")) == claude.read(exports.claude("figs", " ")) == Skipped("empty")


def test_open_webui_follows_the_current_branch_bare_or_wrapped():
    chat = exports.open_webui("figs", "How?", '<details type="reasoning">Hm.</details>\nKept.')
    chat["history"]["messages"]["other"] = {"parentId": "figs-0", "role": "assistant", "content": "Turned down."}
    assert texts(open_webui.read(chat)) == ["How?", "Kept."]
    assert open_webui.read({"id": "figs", "chat": chat | {"id": ""}}) == open_webui.read(chat)


def test_open_webui_falls_back_on_the_flat_list():
    chat = {"messages": [{"role": "user", "content": [{"type": "text", "text": "How?"}]}]}
    assert open_webui.recognises(chat) and texts(open_webui.read(chat)) == ["How?"]


@pytest.mark.parametrize(
    "given", [START, START * 1e3, START * 10**9, str(START), "2023-11-14T23:13:20+01:00", "2023-11-14 22:13:20"]
)
def test_times_are_read_in_any_unit(given):
    assert time_of(given) == START


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | st.just(10**400),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "role"]), inner),
    max_leaves=3,
)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(max_examples=150)
@given(st.data())
@pytest.mark.parametrize("reader", [chatgpt, claude, open_webui])
def test_any_field_may_be_missing_or_of_another_type(reader, data):
    item = getattr(exports, reader.__name__.rpartition(".")[2])("figs", "How?", "So.")
    for _ in range(data.draw(st.integers(1, 3))):
        spots = list(places(item))
        holder, key = spots[data.draw(st.integers(0, len(spots) - 1))]
        if data.draw(st.booleans()):
            del holder[key]
        else:
            holder[key] = data.draw(JUNK)
    result = reader.read(item)
    assert result == Skipped("empty") or (isinstance(result, PastConversation) and all(map(str.strip, texts(result))))
