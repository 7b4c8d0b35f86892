import re
import shlex
from pathlib import Path

from tests.support.product import files_holding

PAGE = Path(__file__).parents[3] / "docs/teams.md"


def test_the_manuals_commands_work(shell):
    lines = re.search(r"```sh\n(.*?)```", PAGE.read_text(), re.S)[1].splitlines()
    printed = [shell.out(*shlex.split(line)[1:]) for line in lines]
    before, after = (text for line, text in zip(lines, printed, strict=True) if " prompt " in line)
    assert "valid for 30 days" in before and "Porto" in before
    assert "valid for 30 days" not in after and "Porto" in after
    assert [fact["author"] for fact in shell.json("facts", "list", "--team", "sales")["data"]] == ["ann"]
    assert [each["user"] for each in shell.json("teams", "members", "sales")["data"]] == ["ann"]
    assert "all users" in shell.out("teams", "list")
    assert not shell.json("users", "list")["data"]


def test_a_backup_holds_teams_and_a_deletion_reaches_the_disk(shell, tmp_path, monkeypatch):
    shell.out("teams", "add", "board", "annika", "bob")
    fact = shell.json("facts", "add", "The merger is called Zephyrine.", "--team", "board", "--user", "annika")
    shell.out("backup", tmp_path / "backup")
    shell.out("users", "erase", "annika", "--yes")
    assert not files_holding(tmp_path / "data", "annika")
    shell.out("facts", "forget", fact["id"], "--team", "board", "--yes")
    assert not files_holding(tmp_path / "data", "Zephyrine")
    monkeypatch.setenv("MEMSTRATA_DATA_DIR", str(tmp_path / "other"))
    shell.out("restore", tmp_path / "backup")
    assert "Zephyrine" in shell.out("prompt", "Hello", "--user", "bob")
