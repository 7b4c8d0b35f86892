import json
import subprocess
import sys

SECRET = "axolotl"
SCRIPT = """
import logging, sys, warnings
from prompt_layers.errors import FactConflict, StoreUnavailable
from proxy import logs

secret = sys.argv[1]
logs.configure("debug", "proxy")
sys.excepthook = logs.log_crash
ours, theirs = logging.getLogger("proxy.chat.turn"), logging.getLogger("LiteLLM")
theirs.addHandler(logging.StreamHandler(sys.stdout))

logs.request_id.set("req_1")
ours.info("Turn of %s", "line\\nbreak", extra={"status": "on", "cause": ValueError(secret)})
ours.warning("Degraded: %s", StoreUnavailable(f"Cannot reach redis://me:{secret}@db:6379"))
ours.warning("Refused: %s", FactConflict(secret))
theirs.warning(f"Sent {secret}")
theirs.warning("Sent %s", secret)
theirs.setLevel(logging.INFO)
theirs.info("Sent %s", secret)
warnings.warn(secret)
try:
    try:
        {}[secret]
    except KeyError as error:
        raise ValueError(secret) from error
except ValueError:
    theirs.exception("Call to %s failed", "upstream")
    raise
"""


def test_lines_are_json_with_the_request_id_and_causes_but_never_quoted_text():
    done = subprocess.run([sys.executable, "-c", SCRIPT, SECRET], capture_output=True, text=True)

    assert done.stdout and SECRET not in done.stdout + done.stderr
    turn, degraded, refused, formatted, templated, _, failed, crash = map(json.loads, done.stderr.splitlines())
    assert turn | {"time": ""} == {
        "time": "",
        "level": "info",
        "process": "proxy",
        "logger": "proxy.chat.turn",
        "message": "Turn of line\nbreak",
        "request_id": "req_1",
        "status": "on",
        "cause": "ValueError",
    }
    assert degraded["message"] == "Degraded: StoreUnavailable: Cannot reach redis://db:6379"
    assert refused["message"] == "Refused: FactConflict"
    assert formatted["message"].startswith("Message withheld") and templated["message"].startswith("Sent ...")
    assert [line for line in failed["error"] if ":" not in line] == ["ValueError", "KeyError"]
    assert (crash["level"], crash["error"][0]) == ("critical", "ValueError")
