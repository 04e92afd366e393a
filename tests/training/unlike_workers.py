"""Two workers, of which one has bf16, train a network with an unused layer, in a given folder."""

import os
import sys

import torch
from torch import distributed, multiprocessing, nn

from clearway.cluster.environment import LOOPBACK
from clearway.config.recipes import load_config
from clearway.training import learner
from clearway.training.worker import Worker
from clearway_models.networks import ImportedNetwork
from clearway_models.objectives import OBJECTIVES


class WithSpareLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.used, self.spare = nn.Conv2d(3, 3, 1), nn.Conv2d(3, 3, 1)

    def forward(self, image):
        return self.used(image)


def work(rank, folder):
    os.environ.update(LOOPBACK)
    distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    learner.has_bf16 = lambda _: rank == 0
    config = load_config("demo", ["network.name=torch.nn:Identity", "train.batch=4"])
    network, types = ImportedNetwork(WithSpareLayer()), set()
    network.module.used.register_forward_hook(lambda *call: types.add(str(call[2].dtype)))
    worker = Worker(torch.device("cpu"), rank, 2)
    own = learner.Learner(config, OBJECTIVES["default"](network, config.loss), worker, False)
    own.enter(0)
    for step in range(3):
        own.step({role: torch.rand(2, 3, 16, 16) for role in ("input", "target")}, step, 0.01)
    network.module.used.weight.data += rank * 1e-6  # As another processor would round it.
    worker.align(network)
    torch.save([network.state_dict(), sorted(types)], f"{folder}/{rank}.pt")


if __name__ == "__main__":
    multiprocessing.spawn(work, [sys.argv[1]], nprocs=2)
