import pytest
import torch

from cluster.runs import tiny_dataset
from cluster.servers import S3, Mlflow


@pytest.fixture(autouse=True)
def one_thread():
    """Tiny tensors gain nothing from more, and on a busy machine threads wait for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return tiny_dataset(tmp_path_factory.mktemp("shared"))


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="module")
def mlflow_server(tmp_path_factory, s3):
    with Mlflow(tmp_path_factory.mktemp("mlflow"), s3.bucket()) as server:
        yield server
