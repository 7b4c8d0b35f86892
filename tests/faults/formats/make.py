"""Makes the dump of the store's current format, through the real product: `python -m tests.faults.formats.make`.

Run it once for each new format. The dump of a released format is never made again: it stands for users' stores.
"""

import tempfile
import time
import zlib
from pathlib import Path

from prompt_layers.store.connection import FORMAT
from tests.faults.formats import dump
from tests.support.product import Product, User, wait_for
from tests.support.servers import redis_server
from tests.support.upstream import Received, ScriptedUpstream

ADMIN = "admin-key-of-the-dump"
BAKING = [
    "How often should I feed a sourdough starter?",
    "Why does my sourdough starter smell sour?",
    "Can a sourdough starter live in the fridge?",
    "Which flour suits a sourdough starter?",
    "Is my sourdough starter ready when it floats?",
    "How do I dry a sourdough starter?",
]
RUNNING = ["Remember that my cat is called Juniper.", "Noted.", "Какая роза растёт в тени?", "Noted."]
DELETED = ["About walruses", "Noted."]


def embeddings(received: Received) -> dict:
    """A toy embedder, to which bread and sourdough are alike."""

    def vector(text: str) -> list[float]:
        words = text.lower().split()
        baking = 6.0 * any(word.strip("?.") in ("bread", "sourdough") for word in words)
        return [baking, *(sum(zlib.crc32(word.encode()) % 31 == at for word in words) for at in range(31))]

    return {"data": [{"index": at, "embedding": vector(text)} for at, text in enumerate(received.body["input"])]}


def live(ann: User) -> None:
    for number, question in enumerate(BAKING):
        messages = [{"role": "user", "content": question}, {"role": "assistant", "content": "It depends."}]
        said_at = time.time() - (number + 1) * 86_400
        ann.memory("POST", "/conversations", {"id": f"baking-{number}", "created_at": said_at, "messages": messages})
    ann.chat("I prefer green tea. Which kettle holds its heat?")
    ann.having(scope="work").chat("Remember that my team ships on Tuesdays.")
    ann.memory("POST", "/facts", {"text": "I live in Lyon."})
    ann.memory("POST", "/facts", {"text": "I live in Porto.", "replace": True})
    ann.memory("POST", "/facts", {"text": "I am staying at the Hotel Aurora.", "expires_at": time.time() + 2})
    ann.memory("POST", "/facts", {"text": "Always answer in metric units."})
    ann.memory("POST", "/sync", [{"user": "ann", "key": "plan", "text": "Has the gold plan.", "as_of": "2025-01-31"}])
    ann.chat("Remember that my axolotl is called Quillon.")
    ann.memory("POST", "/forget", {"text": "my axolotl Quillon"})
    ann.memory("DELETE", "/conversations/" + ann.chat(DELETED[0]).headers["x-memory-conversation"])
    ann.memory("POST", "/facts/" + ann.memory("POST", "/facts", {"text": "I keep bees."})["id"] + "/retire")
    ann.chat("I own a zither. Which strings last?")
    ann.memory("POST", "/forget", {"text": "I own a zither"})
    ann.memory("POST", "/refresh")
    ann.having(conversation="running").chat(*RUNNING[:1])
    ann.having(conversation="running").chat(*RUNNING[:3])


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedUpstream() as upstream,
        redis_server(Path(folder)) as server,
        Product(Path(folder), redis_url=server.url, upstream_url=upstream.url, api_key=ADMIN) as product,
    ):
        upstream.pages["/v1/embeddings"] = embeddings
        product.configure(embedder="toy", embedder_url=upstream.url)
        product.start()
        wait_for(lambda: product.http.get("/health").json()["status"] == "ok")
        live(ann := product.user("ann", key=ADMIN))
        ann.memory("POST", "/refresh")
        bo = product.user("bo", key=ADMIN, app="shop")
        bo.memory("POST", "/facts", {"text": "I take size 44 in shoes."})
        bo.memory("PATCH", "/settings", {"infer": False})
        key = product.run("keys", "create", "--user", "bo", "--app", "shop").stdout
        product.stop()
        # Its workers' names tell of the machine, and they are no part of the data.
        server.client.delete("memstrata:workers")
        file = Path(__file__).with_name(f"{FORMAT}.jsonl")
        dump.write(server.client, file, time.time() + 5)
        file.with_suffix(".key").write_text(key)


if __name__ == "__main__":
    main()
