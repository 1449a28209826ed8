"""The accuracy of the image models.

study_images.py train DATA [LAYOUT] [SEEDS] [ROOT]   `qgen train` with seeds such as 0,1,2
study_images.py shots NAME [ROOT]                    a zoo model at finite shots
study_images.py logistic DATA [ROOT]                 logistic regression

DATA is a data set's name or a path. `train` keeps each run in runs/images, and does only those
that are missing.
"""

import sys
import time
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

import pennylane_qgen as qg
from pennylane_qgen.experiments.image_data import image_data


def train(name, layout="default", seeds="0,1,2", root=None):
    accuracies = []
    for seed in map(int, seeds.split(",")):
        out = Path("runs", "images", f"{Path(name).stem}-{layout}-{seed}")
        if not (out / "model.safetensors").exists():
            start = time.process_time()
            qg.experiments.train_images(name, out, root=root, layout=layout, seed=seed)
            print(f"Trained in {(time.process_time() - start) / 60:.1f} minutes of CPU")
        clf = qg.load(out / "model.safetensors")
        accuracies.append(clf.card["accuracy"])
        validation = 1 - clf.history_["validation_error"].min()
        print(f"seed {seed}: validation {validation:.2%}, test {accuracies[-1]:.2%}", flush=True)
    print(f"{name}, {layout} layout: {np.mean(accuracies):.2%}, the mean of {len(accuracies)}")


def shots(name, root=None):
    clf = qg.zoo.load(name)
    test = qg.datasets.load_images(clf.card["evaluation"]["data_set"], "test", root)
    for count in (100, 1000):
        accuracy = clf.on_device(shots=count, seed=0).score(*test)
        print(f"{name}, {count} shots in every circuit: {accuracy:.2%}", flush=True)


def logistic(name, root=None):
    data = image_data(name, root, seed=0)
    train, test = ((x.reshape(len(x), -1), y) for x, y in (data.train, data.test))
    accuracy = LogisticRegression(max_iter=200).fit(*train).score(*test)
    print(f"{name}, logistic regression: {accuracy:.2%}")


if __name__ == "__main__":
    studies = {"train": train, "shots": shots, "logistic": logistic}
    studies[sys.argv[1]](*sys.argv[2:])
