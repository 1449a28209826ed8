"""A training step of the PVM paper's model beside default.qubit, on one thread."""

from functools import partial

import numpy as np
import torch
from measure import added_megabytes, in_new_process, print_machine, print_race, race, use_one_thread

import pennylane_qgen as qg

BATCH = 1024


def data(n):
    rng = np.random.default_rng(0)
    return rng.random((n, 1, 28, 28), np.float32), rng.integers(10, size=n)


def paper_model(qdevice=None):
    return qg.models.QuanvNet((1, 28, 28), 10, "paper", qdevice)


def training_step(qdevice):
    model = paper_model(qdevice)
    optimizer = torch.optim.Adam(model.parameters(), 8e-3)

    def step(images, labels):
        optimizer.zero_grad()
        qg.losses.binary_cross_entropy(model(images), labels, n_classes=10).backward()
        optimizer.step()

    step(*data(2))
    return partial(step, *data(BATCH))


def memory_of_a_step(qdevice):
    return added_megabytes(training_step(qdevice))


def memory_of_an_epoch(n_images):
    clf = qg.Classifier(paper_model(), qg.Adam(epochs=1, batch_size=BATCH), "paper", seed=0)
    clf.fit(*data(2))
    return added_megabytes(partial(clf.fit, *data(n_images)))


def main():
    use_one_thread()
    print_machine()
    names = ["qgen.statevector", "default.qubit"]
    steps = {names[0]: training_step(None), names[1]: training_step(names[1])}
    print_race(f"One step at batch {BATCH:,}", race(steps, rounds=3))
    for name in names:
        print(f"A step on {name} adds {in_new_process(memory_of_a_step, name):,.0f} MB")
    for n in (6_000, 60_000):
        print(f"An epoch of {n:,} images adds {in_new_process(memory_of_an_epoch, n):,.0f} MB")


if __name__ == "__main__":
    main()
