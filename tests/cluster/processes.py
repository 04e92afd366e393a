"""Starts, watches and ends the processes of a test, and no others."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from tempfile import TemporaryFile

import psutil

PATIENCE = 1200  # Only ends a test that would hang.


def wait_for(condition, what, unless=lambda: None):
    """The first true value of `condition`. `unless` says why waiting has become pointless."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert not (reason := unless()), f"while waiting for {what}: {reason}"
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def alive(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if lives(process)]


def family(pid):
    with suppress(psutil.NoSuchProcess):
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return []


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def assert_all_end(processes):
    wait_for(lambda: not alive(processes), "every process to end")


def training_workers(pid):
    def trains(process):
        with suppress(psutil.NoSuchProcess):
            return " ".join(process.cmdline()).startswith("ray::RayTrainWorker")

    return [process for process in family(pid) if trains(process)]


def listening_hosts(pid):
    hosts = set()
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            listeners = (each for each in process.net_connections() if each.status == "LISTEN")
            hosts |= {each.laddr.ip.removeprefix("::ffff:") for each in listeners}
    return hosts


class Background:
    """A command in a session of its own, as in a terminal. All of it ends with the context."""

    def __init__(self, *command, env=None, cwd=None):
        self.out, self.err = TemporaryFile(), TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            list(map(str, command)),
            # Threads that spin while they wait make tiny runs crawl on a busy machine.
            env={**os.environ, "OMP_WAIT_POLICY": "PASSIVE", **(env or {})},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=self.out,
            stderr=self.err,
            start_new_session=True,
            # A shell starts a background pytest with Ctrl-C ignored, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.pid = self.process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.out.close()
        self.err.close()

    def kill(self):
        if self.process.poll() is None:
            members = family(self.pid)
            kill(members)
            self.process.wait()
            assert_all_end(members)

    @property
    def stdout(self):
        return os.pread(self.out.fileno(), 2**24, 0).decode(errors="replace")

    @property
    def stderr(self):
        return os.pread(self.err.fileno(), 2**24, 0).decode(errors="replace")

    def until(self, condition, what):
        def ended():
            return self.process.poll() is not None and f"it ended\n{self.stdout}\n{self.stderr}"

        return wait_for(condition, what, unless=ended)

    def finish(self):
        wait_for(lambda: self.process.poll() is not None, "the command to end")
        return subprocess.CompletedProcess([], self.process.returncode, self.stdout, self.stderr)

    def result(self):
        """The JSON object that it printed, among the lines of `ray job submit` if need be."""
        done = self.finish()
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(next(line for line in done.stdout.splitlines() if line.startswith("{")))


def start_clearway(*arguments, **options):
    return Background(sys.executable, "-m", "clearway", *arguments, "--json", **options)
