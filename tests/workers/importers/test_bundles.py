"""Exports that come as several archives, with memories and projects; and those that only look like a known one."""

from dataclasses import replace

import pytest

from prompt_layers import limits
from prompt_layers.errors import Invalid, TooLarge
from prompt_layers.operations.conversations import transcripts
from prompt_layers.operations.facts import listing, saving
from prompt_layers.operations.forgetting import deleting
from tests.support.exports import chatgpt, claude, open_webui, pack, said, write
from workers.importers.run import import_history
from workers.importers.sources import read_export

MANIFEST = {"data_files": [{"filename": "conversations-000.zip"}]}
MEMORIES = {
    "conversations_memory": "**Work context**\n\nAnna restores violins. She keeps bees.\n\n*Recent months*\n",
    "project_memories": {"p-1": "The orchard has forty trees."},
    "memory_files": [
        {
            "path": "/people/tom.md",
            "content": "---\nname: tom\n---\n- [stated] plays the oboe\n- [inferred] likes chess\n",
            "updated_at": "2026-08-01T00:00:00Z",
        }
    ],
}
PROJECT = {
    "uuid": "p-1",
    "name": "Orchard",
    "description": "",
    "prompt_template": "# Style\n- Give weights in kilograms.",
    "docs": [{"filename": "plan.md", "content": "Plant pears."}],
}
GENERAL = {
    "Anna restores violins.": "inferred",
    "She keeps bees.": "inferred",
    "tom: plays the oboe": "user",
    "tom: likes chess": "inferred",
}
OF_THE_PROJECT = {"The orchard has forty trees.": "inferred", "Give weights in kilograms.": "user"}


@pytest.fixture
def claudes(tmp_path):
    folder = write(tmp_path / "claude" / "manifest-1.json", MANIFEST).parent
    chats = [claude("figs", "Figs?", "Yes."), claude("pears", "Pears?", "No.", project_uuid="p-1")]
    pack(folder / "conversations-000.zip", {"conversations.json": chats})
    pack(folder / "memories-000.zip", {"memories/account.json": MEMORIES})
    pack(folder / "projects-000.zip", {"projects/p-1.json": PROJECT})
    pack(folder / "light_metadata-000.zip", {"users.json": [{"uuid": "u"}]})
    return folder


async def chats(context, caller, scope=""):
    listed = await transcripts.list_conversations(context, replace(caller, scope=scope))
    return sorted(each.id for each in listed.items)


async def facts(context, caller, scope=""):
    listed = await listing.list_facts(context, replace(caller, scope=scope))
    return {fact.text: fact.source for fact in listed.items}


def texts(path):
    entries = [entry.content for entry in read_export(path, path.name) if entry.content]
    return [[message.text for message in each.messages] for each in entries if hasattr(each, "messages")]


@pytest.mark.parametrize("form", ["folder", "archive", "one archive"])
async def test_claudes_chats_memories_and_projects_come_in(context, caller, claudes, tmp_path, form):
    source = claudes
    if form == "archive":
        source = pack(tmp_path / "all.zip", {each.name: each.read_bytes() for each in claudes.iterdir()})
    if form == "one archive":
        listed = [claude("figs", "Figs?"), claude("pears", "Pears?", project={"uuid": "p-1"})]
        members = {"conversations.json": listed, "memories.json": [MEMORIES], "projects.json": [PROJECT]}
        source = pack(tmp_path / "older.zip", members)
    report = await import_history(context, caller, source)
    assert (await chats(context, caller), await chats(context, caller, "p-1")) == (["figs"], ["figs", "pears"])
    assert await facts(context, caller) == GENERAL
    assert await facts(context, caller, "p-1") == GENERAL | OF_THE_PROJECT
    assert report.lines()[1:] == [
        'The project "Orchard" has the scope p-1.',
        "Skipped 1 document: a project's files are not imported.",
    ]
    again = await import_history(context, caller, source)
    assert (report.facts, again.facts, again.conversations) == (6, 0, 0)


async def test_claudes_memory_undoes_no_deletion_and_no_newer_fact(context, caller, tmp_path):
    await saving.add_fact(context, caller, "I live in Lima.")
    deleted = await saving.add_fact(context, caller, "I play the oboe.")
    await deleting.delete_fact(context, caller, deleted.id)
    file = {"path": "/profile.md", "content": "- [stated] I play the oboe.", "updated_at": context.clock() + 60}
    memories = {"conversations_memory": "I live in Oslo.", "memory_files": [file]}
    await import_history(context, caller, write(tmp_path / "memories.json", memories))
    assert await facts(context, caller) == {"I live in Lima.": "user"}


async def test_a_key_that_is_bound_to_a_scope_writes_to_no_other(context, caller, claudes):
    await import_history(context, replace(caller, scope="work", confined=True), claudes)
    assert not await chats(context, caller, "p-1") and not await facts(context, caller, "p-1")
    assert await chats(context, caller, "work") == ["figs", "pears"]


@pytest.mark.parametrize("form", ["folder", "archive", "archive in a folder"])
def test_chatgpts_archive_is_found_in_what_the_privacy_portal_sends(tmp_path, form):
    inner = pack(tmp_path / "inner", {"conversations-000.json": [chatgpt("figs", "Figs?")], "user.json": {}})
    members = {"User Online Activity/Conversations__ab-chatgpt-0001.zip": inner.read_bytes(), "Files.zip": b"?"}
    for name, content in members.items():
        write(tmp_path / "folder" / name, content)
    archive = pack(tmp_path / "archive", members)
    write(tmp_path / "archive in a folder" / "OpenAI-export.zip", archive.read_bytes())
    assert texts(tmp_path / form) == [["Figs?"]]


async def test_a_chat_for_its_project_only_goes_into_that_scope_with_its_memories(context, caller, tmp_path):
    saves = said("assistant", "Keeps bees.", recipient="bio")
    apart = chatgpt("apart", "Note this.", saves, memory_scope="project_v2", gizmo_id="g-p-1")
    shared = chatgpt("shared", "Figs?", memory_scope="global_enabled", gizmo_id="g-p-2")
    report = await import_history(context, caller, write(tmp_path / "conversations.json", [apart, shared]))
    assert (await chats(context, caller), await facts(context, caller)) == (["shared"], {})
    assert await chats(context, caller, "g-p-1") == ["apart", "shared"]
    assert (await facts(context, caller, "g-p-1"), report.projects) == ({"Keeps bees.": "user"}, {"g-p-1": ""})


def test_open_webuis_reply_may_stand_only_in_its_output(tmp_path):
    chat = open_webui("figs", "Figs?", "")
    chat["history"]["messages"]["figs-1"]["output"] = [
        {"type": "reasoning", "content": [{"type": "output_text", "text": "Musing."}]},
        {"type": "message", "content": [{"type": "output_text", "text": "Wrap them."}]},
    ]
    assert texts(write(tmp_path / "chats.json", [chat])) == [["Figs?", "Wrap them."]]


def test_deepseeks_newest_branch_comes_in_without_its_reasoning(tmp_path):
    def node(parent, second, **fragments):
        listed = [{"type": kind, "content": text} for kind, text in fragments.items()]
        return {"parent": parent, "message": {"inserted_at": f"2026-03-30T04:49:{second}+08:00", "fragments": listed}}

    mapping = {
        "root": {"parent": None, "message": None},
        "1": node("root", 10, REQUEST="Pears?"),
        "3": node("1", 30, THINK="Musing.", RESPONSE="Prune in winter."),
        "2": node("1", 20, RESPONSE="No."),
    }
    path = write(tmp_path / "conversations.json", [{"id": "d", "mapping": mapping}])
    assert texts(path) == [["Pears?", "Prune in winter."]]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (MANIFEST, "manifest of Claude's export"),
        ([{"header": "Gemini Apps", "products": ["Gemini Apps"]}], "Gemini"),
        ({"conversations": [{"conversation": {}, "responses": []}]}, "Grok"),
        ({"conversationId": "c", "endpoint": "openAI", "messages": [{"sender": "User"}]}, "LibreChat"),
        ([{"mapping": {"1": {"message": {"body": "Pears?"}}}}], "not a ChatGPT"),
        ([{"chat_messages": [{"from": "me", "body": "Pears?"}]}], "no message in it can be read"),
        ({"conversations_memory": [{"body": "Keeps bees."}]}, "no message in it can be read"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
async def test_a_format_that_is_not_known_is_refused_by_name(context, caller, tmp_path, document, cause):
    with pytest.raises(Invalid, match=rf"odd\.json: .*{cause}"):
        await import_history(context, caller, write(tmp_path / "odd.json", document))


def test_a_bad_archive_among_several_is_named(claudes, monkeypatch):
    pack(claudes / "conversations-001.zip", {"conversations.json": [{"odd": 1}]})
    with pytest.raises(Invalid, match=r"conversations-001\.zip: conversations\.json: is JSON, but not"):
        list(read_export(claudes, "claude"))
    write(claudes / "conversations-001.zip", b"PK\3\4")
    with pytest.raises(Invalid, match=r"conversations-001\.zip: the ZIP archive is damaged"):
        list(read_export(claudes, "claude"))
    monkeypatch.setattr(limits, "IMPORT_ARCHIVES", 1)
    with pytest.raises(TooLarge, match="archives in one import"):
        list(read_export(claudes, "claude"))


async def test_an_archive_that_is_not_read_is_counted(context, caller, tmp_path):
    folder = write(tmp_path / "both" / "conversations.json", [chatgpt("figs", "Figs?", "Yes.")]).parent
    pack(folder / "claude.zip", {"conversations.json": [claude("pears", "Pears?", "No.")]})
    report = await import_history(context, caller, folder)
    assert await chats(context, caller) == ["figs"]
    assert report.lines()[1:] == ["Skipped 1 archive: not read; if it holds chats, import it by itself."]
