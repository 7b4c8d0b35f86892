import asyncio
import io
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from prompt_layers.config import Config
from proxy.auth.identity import Gate
from proxy.cli.main import COMMANDS, GROUPS
from tests.support import exports
from tests.support.product import files_holding, free_port
from tests.support.upstream import Say

REFERENCE = Path(__file__).parents[3] / "docs/reference.md"


def texts(listing):
    return [each["text"] for each in listing["data"]]


def test_help_imports_nothing_slow():
    script = "import sys; from proxy.cli.main import run; run(['facts', 'add', '--help']); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "--replace" in printed
    assert not {"redis", "fastapi", "numpy", "aiohttp", "litellm", "prompt_layers.config"} & set(printed.split())


def test_the_reference_names_every_command_and_setting():
    page = REFERENCE.read_text()
    commands = [*COMMANDS, *(f"{group} {name}" for group, (_, names) in GROUPS.items() for name in names)]
    settings = [name.upper() for name in Config.model_fields if name not in ("models", "apps")]
    assert [name for name in commands + settings if not re.search(rf"`{name}\b", page)] == []


def test_the_references_examples_work(shell, tmp_path):
    page = REFERENCE.read_text()
    os.environ["TEAM_ANTHROPIC_KEY"] = "unused"
    (tmp_path / "memstrata.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1])
    lines = re.search(r"```sh\n(.*?)```", page, re.S)[1].splitlines()
    *_, prompt, preview = [shell.out(*shlex.split(line)[1:]) for line in lines]
    assert "Porto" in prompt and "ap@example.com" in prompt
    assert "Porto" in preview and "ap@example.com" not in preview


def test_rereading_shows_its_cost_and_asks_first(shell, upstream, tmp_path, monkeypatch):
    assert "WORKER_MODEL" in shell.refusal("refresh", "--reread")
    said = "sold the car! got 4900"
    export = {"format": "memstrata", "version": 2, "conversations": []}
    messages = [{"role": "user", "content": said}]
    export["conversations"].append({"id": "c", "created_at": "2026-01-01T00:00:00Z", "messages": messages})
    (tmp_path / "export.json").write_text(json.dumps(export))
    shell.out("import", "export.json", "--user", "default")
    shell.out("refresh")
    os.environ.update(MEMSTRATA_WORKER_MODEL="small", MEMSTRATA_UPSTREAM_URL=upstream.url)
    upstream.play(Say(json.dumps({"facts": [{"text": "I no longer own a car.", "quote": said}], "merge": []})))

    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    status, out, _ = shell("refresh", "--reread")
    assert status == 1 and re.search(r"1 conversation: about [\d,]+ tokens", out) and not upstream.chats
    shell.out("refresh", "--reread", "--yes")
    assert "I no longer own a car." in texts(shell.json("facts", "list"))


def test_a_mistake_gets_one_line_that_names_it(shell, tmp_path):
    (tmp_path / "bad.toml").write_text("recent_itmes = 3")
    for arguments, cause in [
        (["sevre"], "sevre"),
        (["serve", "--port", "99999"], "--port"),
        (["facts", "add"], "text"),
        (["facts", "add", "x" * 501], "500"),
        (["facts", "add", "I like figs", "--expires-at", "01/02/2030"], "ISO 8601"),
        (["facts", "edit", "fact_00", "New words"], "no such fact"),
        (["facts", "list", "--user", ""], "user id"),
        (["keys", "create"], "--user or --app"),
        (["keys", "revoke", "key_00"], "no such key"),
        (["users", "erase"], "one user"),
        (["users", "erase", "nobody"], "nobody"),
        (["reindex"], "MEMSTRATA_EMBEDDER"),
        (["--config", "absent.toml", "users", "list"], "absent.toml"),
        (["users", "list", "--config", "bad.toml"], "recent_itmes"),
    ]:
        assert cause.lower() in shell.refusal(*arguments).lower()


def test_an_unreachable_redis_is_named_without_its_password(shell):
    os.environ["MEMSTRATA_REDIS_URL"] = f"redis://:hunter2@127.0.0.1:{free_port()}"
    for command in (["facts", "list"], ["prompt"]):
        line = shell.refusal(*command)
        assert "Redis" in line and "hunter2" not in line


def test_a_fact_is_added_replaced_corrected_and_forgotten(shell, tmp_path):
    ann = ("--user", "ann")
    shell.out("facts", "add", "I live in Porto", *ann)
    assert "contradicts" in shell.refusal("facts", "add", "I live in Tromso", *ann)
    fact = shell.json("facts", "add", "I live in Tromso", "--replace", "--expires-at", "2999-01-01", *ann)
    assert (fact["source"], fact["expires_at"]) == ("user", "2999-01-01T00:00:00Z")
    assert texts(shell.json("facts", "list", *ann)) == ["I live in Tromso"]
    assert "superseded" in shell.out("facts", "list", "--all", *ann)
    assert texts(shell.json("facts", "list", "--app", "other", *ann)) == []

    edited = shell.json("facts", "edit", fact["id"], "I live in Bergen", "--expires-at", "never", *ann)
    assert (edited["id"], edited["text"], edited["expires_at"]) == (fact["id"], "I live in Bergen", None)
    assert shell.json("facts", "retire", fact["id"], *ann)["status"] == "retired"
    assert shell.json("facts", "restore", fact["id"], *ann)["status"] == "active"
    assert "Bergen" in shell.out("facts", "forget", "Bergen", "--dry-run", *ann)
    assert files_holding(tmp_path, "Bergen")
    assert shell.json("facts", "forget", fact["id"], *ann)["deleted"]["facts"] == 3
    assert not files_holding(tmp_path, "Bergen")


def test_a_person_at_a_terminal_is_asked_before_anything_goes(shell, monkeypatch):
    class Keyboard(io.StringIO):
        def isatty(self):
            return True

    shell.out("facts", "add", "My axolotl is called Wanda", "--user", "ann")
    for answer, left in (("n", 1), ("y", 0)):
        monkeypatch.setattr(sys, "stdin", Keyboard(f"{answer}\n"))
        status, _, asked = shell("users", "erase", "ann")
        assert "This will delete 1 fact" in asked
        assert status == len(shell.json("users", "list")["data"]) == left


def test_stored_text_is_neither_markup_nor_a_terminal_command(shell):
    user, text = "[/bold]\x1b]0;title\x07\x9b", "[link=x]My code word[/red] is :smile: \x1b[2J \u202egnirts"
    shell.out("facts", "add", text, "--user", user, "--source", "system")
    for command in (["facts", "list", "--user", user], ["prompt", "--user", user], ["users", "list"]):
        printed = shell.out(*command)
        assert not set(printed) & set("\x1b\x07\x9b\u202e")
        assert "[link=x]My code word[/red] is :smile:" in printed or "[/bold]\\u001b" in printed
    assert [each["user"] for each in shell.json("users", "list")["data"]] == [user]


def test_history_is_merged_summarised_searched_and_shown_in_the_prompt(shell, tmp_path):
    export = exports.write(
        tmp_path / "chats.json", [exports.chatgpt("figs", "How do I prune a fig tree?", "In winter.")]
    )
    shell.out("import", export, "--user", "default")
    assert shell.json("users", "merge", "default", "ann") == {"conversations": 1, "facts": 0, "skipped": {}}
    assert [(each["user"], each["conversations"]) for each in shell.json("users", "list")["data"]] == [("ann", 1)]
    assert "1 user" in shell.out("insights", "--user", "ann", "--force")

    assert texts(shell.json("search", "pruning figs", "--user", "ann"))[0] == "How do I prune a fig tree?"
    assert shell.out("search", "pruning figs", "--user", "ann", "--until", "1999-12-31") == ""
    shown = shell.json("prompt", "What now?", "--user", "ann", "--system", "Be brief.")
    layers = {each["name"]: each["text"] for each in shown["layers"]}
    assert "fig tree" in layers["recent_conversations"] and layers["developer"] == "Be brief."
    assert shown["request"]["messages"][-1] == {"role": "user", "content": "What now?"}


def test_a_key_is_printed_alone_once_and_can_be_revoked(shell, tmp_path, monkeypatch):
    [secret] = shell.out("keys", "create", "--app", "shop", "--scope", "sales").splitlines()
    [listed] = shell.json("keys", "list")["data"]
    assert (listed["app"], listed["user"], listed["scope"]) == ("shop", None, "sales")
    assert secret not in shell.out("keys", "list") and not files_holding(tmp_path, secret)
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"{secret}\n"))
    assert listed["id"] in shell.out("keys", "revoke", "-")
    assert shell.json("keys", "list")["data"] == []


async def test_a_running_proxy_is_closed_by_the_time_the_first_key_is_printed(shell, make_context, store_url):
    gate = Gate(await make_context(redis_url=store_url))
    assert await gate.is_open()
    await asyncio.to_thread(shell.out, "keys", "create", "--user", "ann")
    assert not await gate.is_open()


def test_a_link_for_an_unknown_user_is_made_with_a_warning(shell):
    status, out, err = shell("users", "link", "--app", "shop", "--user", "ann")
    assert status == 0 and "/sign-in#" in out and "Nothing is stored for user 'ann' of app 'shop'" in err
    shell.out("facts", "add", "I ski.", "--app", "shop", "--user", "ann")
    assert "Nothing is stored" not in shell("users", "link", "--app", "shop", "--user", "ann")[2]
