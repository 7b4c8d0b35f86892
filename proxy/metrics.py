"""What the proxy counts, in Prometheus's format. No label names a user, and their number is bounded."""

import os
from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from prompt_layers.store.step_downs import StepDown

STATUSES = ("on", "read", "off", "degraded")
_SECONDS = (0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064, 0.125, 0.25, 0.5, 1, 2.5)


class Metrics:
    """With several proxy processes, the supervisor names a folder through which they add up their counts."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"memstrata_{name}", meaning, labels, registry=registry)

        turns = counter("turns", "Chat requests, by their X-Memory-Status.", "status")
        self._turns = {status: turns.labels(status) for status in STATUSES}
        self._added = Histogram(
            "memstrata_added_latency_seconds",
            "Time from a chat request's body to its upstream call.",
            buckets=_SECONDS,
            registry=registry,
        )
        self._recording = Histogram(
            "memstrata_record_seconds",
            "Time to store a turn, before the reply's last byte.",
            buckets=_SECONDS,
            registry=registry,
        )
        self._unrecorded = counter("unrecorded_turns", "Turns that were answered but could not be stored.")
        self._layer_tokens = counter("layer_tokens", "Tokens sent upstream, by layer.", "layer")
        self._upstream_errors = counter("upstream_errors", "Failed upstream calls, by cause.", "cause")
        self._tool_calls = counter("tool_calls", "Memory tools run for the model.", "tool")
        self._streams = Gauge(
            "memstrata_open_streams", "Replies being streamed.", registry=registry, multiprocess_mode="livesum"
        )

    def turn(self, status: str, added_seconds: float, layers: Iterable[tuple[str, int]] = ()) -> None:
        """`layers` gives each layer's name and tokens."""
        self._turns[status].inc()
        self._added.observe(added_seconds)
        for name, tokens in layers:
            if tokens:
                self._layer_tokens.labels(name).inc(tokens)

    def recorded(self, seconds: float, *, stored: bool = True) -> None:
        self._recording.observe(seconds)
        if not stored:
            self._unrecorded.inc()

    def upstream_error(self, cause: str) -> None:
        """`cause` is one of a few words, or an HTTP status."""
        self._upstream_errors.labels(cause).inc()

    def tool_call(self, name: str) -> None:
        self._tool_calls.labels(name).inc()

    def stream_opened(self) -> None:
        self._streams.inc()

    def stream_closed(self) -> None:
        self._streams.dec()

    def render(self, readings: Iterable[tuple[str, str, float]] = (), step_downs: Iterable[StepDown] = ()) -> bytes:
        """`readings` are gauges that were read for this scrape: name, meaning and value."""
        scrape = CollectorRegistry()
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            MultiProcessCollector(scrape)  # type: ignore[no-untyped-call]
        else:
            scrape.register(self._registry)
            ProcessCollector(registry=scrape)
        scrape.register(_Readings(readings, step_downs))
        return generate_latest(scrape)


class _Readings(Collector):
    def __init__(self, readings: Iterable[tuple[str, str, float]], step_downs: Iterable[StepDown]) -> None:
        self._readings = readings
        self._step_downs = {(each.model, each.step, str(each.status)) for each in step_downs}

    def collect(self) -> Iterator[Metric]:
        for name, meaning, value in self._readings:
            yield GaugeMetricFamily(f"memstrata_{name}", meaning, value)
        meaning = "1 for a model that refused a request in the last day, and accepted it at a lower step."
        stepped_down = GaugeMetricFamily("memstrata_stepped_down", meaning, labels=("model", "step", "status"))
        for labels in sorted(self._step_downs):
            stepped_down.add_metric(labels, 1)
        yield stepped_down
