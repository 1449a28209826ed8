"""Training image models. Name the parts to run: step, recipe, memory. The default is all."""

import sys
from functools import partial

import numpy as np
import torch
from measure import added_megabytes, in_new_process, print_machine, print_race, race, use_one_thread

import pennylane_qgen as qg

BATCH = 1024
PEER = "default.qubit"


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


def step():
    """The PVM paper's model beside default.qubit, on one thread."""
    use_one_thread()
    steps = {"qgen.statevector": training_step(None), PEER: training_step(PEER)}
    print_race(f"One step at batch {BATCH:,}", race(steps, rounds=3))


def recipe():
    """The steps of ``qgen train fashion-mnist``, on two threads."""
    torch.set_num_threads(2)
    model, n_steps = qg.models.QuanvNet((1, 28, 28), 10), 20
    optimizer = qg.Adam(epochs=4, batch_size=128)
    for shots in (None, 200):
        clf = qg.Classifier(model, optimizer, seed=0, train_shots=shots).fit(*data(128 * n_steps))
        each = clf.history_["seconds"].diff().median() / n_steps
        total = each * model.exact_recipe(55_000).settings["epochs"] * 55_000 / 128
        print(f"train_shots={shots}: {1000 * each:.0f} ms a step, so {total / 60:.1f} min in all")


def memory():
    for name in (None, PEER):
        megabytes = in_new_process(memory_of_a_step, name)
        print(f"A step on {name or 'qgen.statevector'} adds {megabytes:,.0f} MB")
    for n in (6_000, 60_000):
        print(f"An epoch of {n:,} images adds {in_new_process(memory_of_an_epoch, n):,.0f} MB")


if __name__ == "__main__":
    print_machine()
    parts = {"step": step, "recipe": recipe, "memory": memory}
    for name in sys.argv[1:] or parts:
        parts[name]()
