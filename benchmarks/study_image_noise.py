"""The accuracy of one of the zoo's Fashion-MNIST models, as gate noise grows.

Usage: python benchmarks/study_image_noise.py NAME [IMAGES]

The images are the first of the test set. Every error rate gets the same ones.
"""

import sys

from scipy.stats import binomtest

import pennylane_qgen as qg

ERRORS = (0, 0.001, 0.003, 0.01, 0.03)
SHOTS = (None, 1000)


def main(name, n_images="1000"):
    test = qg.datasets.load_images("fashion-mnist", "test")
    images, labels = (each[: int(n_images)] for each in test)
    clf = qg.zoo.load(name)
    print("error of a CNOT   shots   accuracy (95% interval)")
    for error in ERRORS:
        noise = qg.devices.depolarizing_noise(error) if error else None
        for shots in SHOTS:
            predicted = clf.on_device(shots=shots, noise=noise, seed=0).predict(images)
            test = binomtest(int((predicted == labels).sum()), len(labels))
            low, high = test.proportion_ci()
            line = f"{test.statistic:.1%} ({low:.1%} to {high:.1%})"
            print(f"{error:>15.1%}{shots or 'exact':>8}   {line}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
