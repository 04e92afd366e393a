"""Which pictures a version was trained or tuned on, kept as digests with its run."""

from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Literal

from mlflow import MlflowClient
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID
from pydantic import BaseModel, Field

from clearway.datasets.manifest import RECORDINGS
from clearway.datasets.recordings import seen
from clearway.datasets.recordings.seen import Seen
from clearway.registry.catalog import Version
from clearway.registry.client import find_run, mlflow_errors
from clearway.registry.versions import versions_holding
from clearway.runtime import storage
from clearway.runtime.records import read_record
from clearway_models.errors import ClearwayError

if TYPE_CHECKING:
    from collections.abc import Mapping

    from clearway.training.loop import Job

FORMAT_VERSION = 1
RECORD = "pictures.json"
SEEN = Seen, "list of recordings", seen.FORMAT_VERSION


class Pictures(BaseModel):
    format: Literal["pictures"] = "pictures"
    version: int = FORMAT_VERSION
    digests: list[Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]]


def provenance_files(client: MlflowClient, job: Job, tags: Mapping[str, str]) -> dict[str, str]:
    """What to store with a new run, by file name. A sweep's trial goes by its parent's."""
    from clearway.training.data import pictures_seen  # Scoring needs none of training's imports.

    if MLFLOW_PARENT_RUN_ID in tags:
        return {}
    digests = pictures_seen(job.data)
    own = storage.join(tags.get("data", ""), RECORDINGS)  # Only `adapt`'s datasets have one.
    stretches = [read_record(own, *SEEN)] if "data" in tags and storage.exists(own) else []
    # A fine-tuned model has also seen whatever the weights that it started from saw.
    for version in versions_holding(client, job.initial.to_bytes()) if job.initial else ():
        digests.update(pictures_of(client, version))
        stretches.append(recordings_of(client, version))
    files = {RECORD: Pictures(digests=sorted(digests)).model_dump_json()}
    if (together := Seen.together(stretches)).frames:
        files[RECORDINGS] = together.model_dump_json()
    return files


def pictures_of(client: MlflowClient, version: Version) -> list[str]:
    found = _record_of(client, version, RECORD, Pictures, "list of pictures", FORMAT_VERSION)
    return found.digests if found else []


def recordings_of(client: MlflowClient, version: Version) -> Seen:
    return _record_of(client, version, RECORDINGS, *SEEN) or Seen()


def _record_of[Record: BaseModel](
    client: MlflowClient, version: Version, name: str, model: type[Record], kind: str, newest: int
) -> Record | None:
    """None for a version whose run kept no such record, or is gone."""
    with mlflow_errors(str(version)), TemporaryDirectory() as scratch:
        run = find_run(client, client.get_model_version(version.name, str(version.number)).run_id)
        if run and MLFLOW_PARENT_RUN_ID in run.data.tags:
            run = find_run(client, run.data.tags[MLFLOW_PARENT_RUN_ID])
        if not run or name not in (file.path for file in client.list_artifacts(run.info.run_id)):
            return None
        file = client.download_artifacts(run.info.run_id, name, scratch)
        try:
            return read_record(file, model, kind, newest)
        except ClearwayError as error:
            raise ClearwayError(str(error).replace(file, f"{version}: {name}")) from error
