"""Joins the training workers. Left to itself, PyTorch would meet on every network interface."""

import socket
from datetime import timedelta
from ipaddress import ip_address
from typing import Any

import ray
from ray.train.backend import Backend
from ray.train.torch import TorchConfig
from torch import distributed

TIMEOUT = timedelta(minutes=30)
_hosted: list[distributed.TCPStore] = []  # The server lasts as long as its store is referred to.


def _host_store() -> tuple[str, int]:
    host = ray.util.get_node_ip_address()
    address = ip_address(host)
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    listener = socket.create_server((host if address.is_loopback else "", 0), family=family)
    port = listener.getsockname()[1]
    _hosted.append(
        distributed.TCPStore(
            host, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
        )
    )
    return host, port


def _join(backend: str, host: str, port: int, rank: int, size: int) -> None:
    store = distributed.TCPStore(host, port, timeout=TIMEOUT)
    distributed.init_process_group(
        backend, timeout=TIMEOUT, world_size=size, rank=rank, store=store
    )


class _Backend(Backend):
    share_cuda_visible_devices = True  # NCCL needs to see a node's other GPUs.

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        if (size := len(worker_group)) > 1:
            meeting = backend_config.backend, *worker_group.execute_single(0, _host_store)
            start = worker_group.execute_single_async
            ray.get([start(rank, _join, *meeting, rank, size) for rank in range(size)])


class ProcessGroup(TorchConfig):
    @property
    def backend_cls(self) -> type[Backend]:
        return _Backend
