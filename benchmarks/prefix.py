"""How much of each prompt repeats the one before: `python -m benchmarks.prefix [--windows 4096 8192 16384]`.

One conversation of 200 turns goes through `memstrata serve`, for a user with all layers who holds other
conversations meanwhile. The upstream notes what arrives: tools first, then messages, as providers cache them.
"""

import argparse
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from typing import Any

from benchmarks.rig.servers import memstrata
from benchmarks.rig.talk import Talk
from prompt_layers.prompt.tokens import Tokens

TURNS = 200


class _Upstream(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.talk, self.bodies = Talk(seed=1), list[Any]()


class _Handler(BaseHTTPRequestHandler):
    server: _Upstream

    def do_POST(self) -> None:
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        message = {"role": "assistant", "content": self.server.talk.message()}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}).encode())

    def log_message(self, *_: Any) -> None:
        pass


def converse(window: int) -> list[Any]:
    """The bodies that reached the upstream."""
    talk, history = Talk(), []
    with _Upstream() as upstream, memstrata(upstream.server_port, context_tokens=window) as ours:
        threading.Thread(target=upstream.serve_forever, daemon=True).start()
        ours.add_user("ann", talk)
        for turn in range(TURNS):
            history.append({"role": "user", "content": talk.message()})
            reply = ours.call("/v1/chat/completions", "ann", {"model": "mock", "messages": history})
            history.append(reply["choices"][0]["message"])
            if turn % 50 == 25:
                ours.add_conversation("ann", talk, topic=0)
                ours.call("/v1/memory/refresh", "ann", {})
        upstream.shutdown()
        return upstream.bodies


def reused(bodies: list[Any], tokens: Tokens, start: int = 0) -> float:
    """The share of tokens that stand in a prefix of the previous prompt, from turn `start` on."""
    prompts = ["", *(json.dumps(body["tools"]) + "".join(map(_rendered, body["messages"])) for body in bodies)]
    shared = sum(tokens.count(os.path.commonprefix(pair)) for pair in pairwise(prompts[start:]))  # noqa: RUF071
    return shared / sum(map(tokens.count, prompts[start + 1 :]))


def _rendered(message: dict[str, str]) -> str:
    return f"{message['role']}\n{message['content']}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, nargs="+", default=[4_096, 8_192, 16_384])
    tokens = Tokens()
    print("| Window | First cut at turn | Cuts | Reused | Reused from the first cut on |\n|--:|--:|--:|--:|--:|")
    for window in parser.parse_args().windows:
        bodies = converse(window)
        assert len(bodies) == TURNS and all("<user_memory>" in body["messages"][0]["content"] for body in bodies)
        cuts = [at for at in range(1, TURNS) if bodies[at]["messages"][1] != bodies[at - 1]["messages"][1]]
        if not cuts:
            raise SystemExit(f"A window of {window} tokens holds the whole conversation.")
        shares = f"{reused(bodies, tokens):.1%} | {reused(bodies, tokens, cuts[0]):.1%}"
        print(f"| {window:,} | {cuts[0] + 1} | {len(cuts)} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
