"""Redis servers of a test's own, which it may freeze, kill and restart."""

import contextlib
import subprocess

import redis

from proxy.cli.embedded.lease import find_server
from tests.support.product import free_port, wait_for


class Server:
    def __init__(self, folder, *flags):
        folder.mkdir(exist_ok=True)
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis(port=self.port, host="127.0.0.1", retry=None)
        self._command = [find_server(), "--port", str(self.port), "--bind", "127.0.0.1", "--dir", folder]
        self._command += ["--save", "", "--appendonly", "yes", *flags]

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)

        def answers():
            with contextlib.suppress(redis.ConnectionError):
                return self.client.ping()

        wait_for(answers)

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def redis_server(folder, *flags):
    server = Server(folder, *flags)
    server.start()
    try:
        yield server
    finally:
        server.kill()
        server.client.close()


@contextlib.contextmanager
def redis_cluster(folder):
    """Three masters; any of them names the whole."""
    with contextlib.ExitStack() as stack:
        buses = [str(free_port()) for _ in range(3)]
        nodes = [
            stack.enter_context(redis_server(folder / f"node{bus}", "--cluster-enabled", "yes", "--cluster-port", bus))
            for bus in buses
        ]
        for at, node in enumerate(nodes):
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", at * 16384 // 3, (at + 1) * 16384 // 3 - 1)
            node.client.execute_command("CLUSTER", "MEET", "127.0.0.1", nodes[0].port, buses[0])
        wait_for(lambda: all(b"cluster_state:ok" in node.client.execute_command("CLUSTER", "INFO") for node in nodes))
        yield nodes[0]
