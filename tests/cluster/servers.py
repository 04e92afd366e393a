"""Real servers on loopback: SeaweedFS for S3, MLflow, and the head of `clearway cluster`."""

import json
import os
import shutil
import sys
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import boto3
import pytest
import requests
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from s3fs import S3FileSystem

from clearway.cluster.environment import variables
from clearway.cluster.head import free_port
from clearway.registry.server import SETTINGS
from cluster.processes import Background, start_clearway
from support import ROOT

KEY, SECRET = "test-key-id", "test/secret/that-must-not-leak"
SCRIPTS = Path(sys.executable).parent


def program(name):
    """Until .ci/services has been run, a missing program skips the tests that need it."""
    folders = [str(ROOT / ".venv/services/bin"), str(SCRIPTS), *os.get_exec_path()]
    found = shutil.which(name, path=os.pathsep.join(folders))
    if not found and not (ROOT / ".venv/services").exists():
        pytest.skip(f"needs {name}: run .ci/services")
    assert found, f"{name} is missing: run .ci/services again"
    return found


class Server:
    """Can be killed, and started again on the same port with the same data."""

    def __init__(self, folder):
        self.folder, self.port, self.stack = folder, free_port(), ExitStack()
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def start(self):
        self.running = self.stack.enter_context(self.launch())
        self.running.until(self.answers, type(self).__name__)

    def kill(self):
        self.running.kill()


class S3(Server):
    def __init__(self, folder):
        super().__init__(folder)
        self.env = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
        identity["actions"] = ["Admin", "Read", "Write", "List"]
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        others = ("master", "volume", "filer")
        names = [*(f"{n}.port" for n in others), *(f"{n}.port.grpc" for n in (*others, "s3"))]
        self.ports = {name: free_port() for name in names} | {"s3.port": self.port}
        self.client = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=self.url,
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=Config(retries={"total_max_attempts": 1}),
        )

    def __enter__(self):
        """This process, and those that it starts, use the server until the context ends."""
        self.stack.enter_context(variables(self.env))
        self.stack.callback(S3FileSystem.clear_instance_cache)
        return super().__enter__()

    def launch(self):
        return Background(
            program("weed"),
            *["server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.port.iceberg=0"],
            *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=1000"),
            "-master.electionTimeout=300ms",
            *(f"-dir={self.folder}", f"-s3.config={self.folder}/s3.json"),
            *(f"-{name}={port}" for name, port in self.ports.items()),
            cwd=self.folder,
        )

    def answers(self):
        with suppress(BotoCoreError, ClientError):
            return self.client.list_buckets()

    def bucket(self):
        name = f"test-{uuid.uuid4().hex[:8]}"
        self.client.create_bucket(Bucket=name)
        return f"s3://{name}"


class Mlflow(Server):
    """Artifacts go to the bucket `artifacts`: straight from clients, or `proxied` by the server."""

    def __init__(self, folder, artifacts, proxied=False):
        super().__init__(folder)
        direct = ["--no-serve-artifacts", f"--default-artifact-root={artifacts}"]
        self.options = [f"--artifacts-destination={artifacts}"] if proxied else direct
        self.artifacts, self.env = artifacts, {"MLFLOW_TRACKING_URI": self.url}

    def launch(self):
        return Background(
            *(sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={self.port}"),
            *("--workers=1", f"--backend-store-uri=sqlite:///{self.folder}/mlflow.db"),
            *self.options,
            env=SETTINGS,
            cwd=self.folder,
        )

    def answers(self):
        with suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/health").ok


class Head:
    def __init__(self, running, env):
        self.running, self.env = running, env
        ready = json.loads(running.until(lambda: running.stdout.strip(), "the head"))
        self.dashboard = ready["dashboard"]

    def ray(self, *arguments, cwd=ROOT):
        """Ray's own command. For `running_head` it is told neither the address nor the token."""
        assert self.running.process.poll() is None  # Else it would look for any other Ray.
        return Background(SCRIPTS / "ray", *arguments, env=self.env, cwd=cwd)

    def submit(self, verb, *arguments, options=(), cwd=ROOT):
        job = ["python", f"jobs/{verb}.py", *arguments, "--json"]
        return self.ray("job", "submit", *options, "--", *job, cwd=cwd)


@contextmanager
def running_head(*arguments, env=None):
    """With a HOME, and so a token, of its own. The path is short, for Ray's Unix sockets."""
    with TemporaryDirectory(dir="/tmp") as folder:
        own = {"HOME": folder, "RAY_TMPDIR": folder}
        # An ordinary shell has none of the settings that importing Clearway gave this process.
        own["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = str(int(sys.platform == "linux"))
        ports = ["--port", free_port(), "--dashboard-port", free_port()]
        settings = own | {"CLEARWAY_HOME": f"{folder}/home"} | (env or {})
        with start_clearway("cluster", *ports, *arguments, env=settings, cwd=ROOT) as running:
            yield Head(running, own)
