"""What `/health` says, what Prometheus is told of it, and the log of its changes."""

import threading
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from clearway.runtime import storage
from clearway.runtime.progress import console
from clearway.serving.camera import COUNTS
from clearway.serving.models import Model
from clearway.serving.site import Site

STATES = ("connecting", "live", "stalled", "frozen", "down")
GAUGES = {
    "rate": ("frames_per_second", "Frames put out each second."),
    "delay": ("delay_seconds", "From a frame's arrival until it is put out."),
    "age": ("age_seconds", "Since the last frame was put out."),
    "fog": ("fog", "The fog score, from 0 to 1."),
    "darkness": ("darkness", "The darkness score, from 0 to 1."),
    "restoring": ("restoring", "0 while frames pass through."),
}


class Health:
    def __init__(self, site: Site, models: Mapping[str, Model]) -> None:
        self.site, self.models = site, models
        self._known: dict[str, list[str]] = {}
        self._last_errors: dict[str, tuple[str, str]] = {}
        self._lock = threading.Lock()
        self.metrics = CollectorRegistry()
        self.metrics.register(self)
        ProcessCollector(registry=self.metrics)
        self.requests = Histogram(
            "clearway_restore_request_seconds", "POST /restore.", ["status"], registry=self.metrics
        )

    def report(self) -> dict[str, Any]:
        """Each call also logs what has changed since the last."""
        with self._lock:
            now = datetime.now(UTC).isoformat(timespec="seconds")
            models = {storage.redact(name): model.health() for name, model in self.models.items()}
            for name, model in models.items():
                self._log(
                    now, f"model {name}", [model["error"] or f"{model['version']} is running"]
                )
            cameras = {}
            for name, camera in self.site.health().items():
                news = self._log(now, f"camera {name}", [camera["state"], *camera["errors"]])
                for error in (each for each in news if each not in STATES):
                    self._last_errors[name] = error, now
                last_error, when = self._last_errors.get(name, (None, None))
                cameras[name] = camera | {"last_error": last_error, "last_error_time": when}
        well = all(each["state"] == "live" and not each["errors"] for each in cameras.values())
        well &= not any(model["error"] for model in models.values())
        return {"ok": well, "models": models, "cameras": cameras}

    def _log(self, now: str, subject: str, facts: list[str]) -> list[str]:
        known, self._known[subject] = self._known.get(subject, []), facts
        news = [fact for fact in facts if fact not in known]
        if facts != known:
            console.print(f"{now} {subject}: {'; '.join(news) or 'the fault has passed'}")
        return news

    def collect(self) -> Iterator[Metric]:
        report = self.report()
        cameras = report["cameras"]

        def family(kind: Any, name: str, meaning: str, values: dict, *labels: str) -> Metric:
            metric = kind(f"clearway_{name}", meaning, labels=labels)
            for key, value in values.items():
                if value is not None:
                    metric.add_metric(key if isinstance(key, tuple) else [key], float(value))
            return metric

        for key, meaning in COUNTS.items():
            values = {name: camera[key] for name, camera in cameras.items()}
            yield family(CounterMetricFamily, f"camera_{key}", meaning, values, "camera")
        for key, (title, meaning) in GAUGES.items():
            values = {name: camera[key] for name, camera in cameras.items()}
            yield family(GaugeMetricFamily, f"camera_{title}", meaning, values, "camera")
        values = {name: len(camera["errors"]) for name, camera in cameras.items()}
        yield family(GaugeMetricFamily, "camera_errors", "Faults at present.", values, "camera")
        values = {(n, state): c["state"] == state for n, c in cameras.items() for state in STATES}
        meaning = "1 for the state that the camera is in."
        yield family(GaugeMetricFamily, "camera_state", meaning, values, "camera", "state")
        values = {(n, each["version"]): not each["error"] for n, each in report["models"].items()}
        meaning = "0 if the version that runs may not be the one that is wanted."
        yield family(GaugeMetricFamily, "model_current", meaning, values, "model", "version")
