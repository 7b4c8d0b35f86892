"""RQ, which carries tasks to whichever worker is free. A job holds a task's name and nothing else."""

import contextlib
import logging
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from redis import Redis
from redis.backoff import NoBackoff
from redis.exceptions import RedisError
from redis.retry import Retry
from rq import Queue, SimpleWorker
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.timeouts import BaseDeathPenalty

from prompt_layers.store.tasks import Kind, Task

_JOB_SECONDS = 120
"""How long a job that was lost, or whose worker died, stays in RQ's keys. Its task has long been sent again."""

log = logging.getLogger(__name__)


class Lane(NamedTuple):
    """A queue with RQ workers of its own, so that slow work never holds up quick work."""

    name: str
    kinds: tuple[Kind, ...]
    workers: int
    depth: int
    """Tasks beyond this many wait in the store, where no lease runs out and the longest waiting goes first."""


LANES = (
    Lane("refresh", ("refresh",), workers=3, depth=8),
    Lane("digest", ("digest",), workers=1, depth=16),
    Lane("index", ("index",), workers=1, depth=8),
    Lane("model", ("model", "review", "tidy"), workers=4, depth=4),
    Lane("night", ("retention", "insights"), workers=1, depth=4),
)


class Queues:
    """Everything here blocks."""

    def __init__(self, url: str, perform: Callable[[Task], None]) -> None:
        self._url, self._redis = url, _connect(url)
        logging.getLogger("rq.worker").addFilter(_is_no_outage)
        self._stopping = threading.Event()
        self._workers: dict[int, SimpleWorker] = {}

        class TaskJob(Job):
            def perform(self) -> None:
                """In place of RQ's import by name: nothing that stands in a queue can choose the code to run."""
                if task := Task.named(str(self.args[0])):
                    perform(task)

        self._job_class = TaskJob
        self._queues = {lane: self._queue(lane, self._redis) for lane in LANES}

    def room(self, lane: Lane) -> int:
        return max(lane.depth - self._queues[lane].count, 0)

    def send(self, lane: Lane, tasks: Sequence[Task]) -> None:
        options: dict[str, Any] = {"timeout": _JOB_SECONDS, "ttl": _JOB_SECONDS, "failure_ttl": _JOB_SECONDS}
        jobs = [Queue.prepare_data(f"memstrata.{task.kind}", (task.name,), result_ttl=0, **options) for task in tasks]
        self._queues[lane].enqueue_many(jobs)

    def start(self, lanes: Sequence[Lane]) -> None:
        for lane in lanes:
            for _ in range(lane.workers):
                threading.Thread(target=self._serve, args=(lane,), name=f"rq-{lane.name}", daemon=True).start()

    def drain(self) -> None:
        """Works until all queues are empty."""
        self._worker(LANES).work(burst=True)

    def stop(self) -> None:
        """A thread that is waiting for a job ends with the process."""
        self._stopping.set()

    def sign_off(self) -> None:
        with contextlib.suppress(RedisError, OSError):
            for worker in list(self._workers.values()):
                worker.register_death()  # type: ignore[no-untyped-call]

    def _serve(self, lane: Lane) -> None:
        """RQ's worker gives up on most faults of Redis; a new one takes its place."""
        while not self._stopping.is_set():
            try:
                self._workers[threading.get_ident()] = worker = self._worker([lane])
                worker.work()
            except (RedisError, OSError) as error:
                log.debug("The queues cannot be reached: %s", type(error).__name__)
            self._stopping.wait(1)

    def _worker(self, lanes: Sequence[Lane]) -> SimpleWorker:
        redis = _connect(self._url)
        queues = [self._queue(lane, redis) for lane in lanes]
        return _ThreadWorker(
            queues, connection=redis, job_class=self._job_class, serializer=JSONSerializer, worker_ttl=45
        )

    def _queue(self, lane: Lane, redis: Redis) -> Queue:
        return Queue(f"memstrata-{lane.name}", connection=redis, job_class=self._job_class, serializer=JSONSerializer)


class _NoDeathPenalty(BaseDeathPenalty):
    """RQ times jobs with a signal, which only the main thread can take. The event loop times ours."""

    def setup_death_penalty(self) -> None:
        pass

    def cancel_death_penalty(self) -> None:
        pass


class _ThreadWorker(SimpleWorker):
    """Runs jobs without forking, so that the embedder is loaded once, and leaves signals and logs to the process."""

    death_penalty_class = _NoDeathPenalty
    max_connection_wait_time = 2.0

    def _install_signal_handlers(self) -> None:
        pass

    def bootstrap(self, *args: object, **kwargs: object) -> None:
        self.register_birth()  # type: ignore[no-untyped-call]


def _is_no_outage(record: logging.LogRecord) -> bool:
    """The dispatcher reports an outage once. Each of RQ's workers would report it every second or two."""
    return not isinstance(sys.exception(), RedisError | OSError)


def _connect(url: str) -> Redis:
    return Redis.from_url(url, socket_timeout=10, socket_connect_timeout=5, retry=Retry(NoBackoff(), 1), protocol=2)
