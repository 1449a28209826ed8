"""A loss and its gradient on a CUDA device, beside the CPU and lightning.gpu."""

from functools import partial
from importlib.util import find_spec

import numpy as np
import torch
from measure import print_race, race

import pennylane_qgen as qg


def step(model, batch, labels):
    loss = model.head.loss(model.run(batch), labels)
    # Reading the gradient waits for the GPU.
    return torch.autograd.grad(loss, list(model.parameters()))[0].cpu()


def compare(title, model, inputs, labels, peers=()):
    models = {"cuda": model.on_device().to("cuda"), "cpu": model}
    models |= {name: model.on_device(name) for name in peers}
    steps = {name: partial(step, m, m.prepare(inputs), labels) for name, m in models.items()}
    print_race(title, race(steps, rounds=3))


def main():
    if not torch.cuda.is_available():
        print("Skipped: torch finds no CUDA device.")
        return
    print(torch.cuda.get_device_name(), "\n")
    lightning = ["lightning.gpu"] if find_spec("pennylane_lightning.lightning_gpu_ops") else []
    for n in (8, 16, 32):
        data = qg.datasets.ClusterPhases(n).sample(20, seed=0)
        compare(f"{n} qubits, 20 states", qg.models.PhaseQCNN(n), *data, lightning * (n <= 16))
    images = np.random.default_rng(0).random((1024, 1, 28, 28), np.float32)
    compare("1,024 images", qg.models.QuanvNet((1, 28, 28), 10), images, np.arange(1024) % 10)


if __name__ == "__main__":
    main()
