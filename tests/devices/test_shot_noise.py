import numpy as np
import pennylane as qml
import torch

import pennylane_qgen as qg
from pennylane_qgen.devices.scope import scoped


def test_the_noise_has_the_spread_of_real_shots():
    angles = torch.full((4000,), 0.9, dtype=torch.float64, requires_grad=True)
    gates = [qml.RY(angles, 0), qml.CRX(1.3, [0, 1])]
    measurements = [qml.probs([0, 1]), qml.expval(qml.Z(1)), qml.expval(2 * qml.Z(0) + qml.Z(1))]
    tape = qml.tape.QuantumScript(gates, measurements)
    with qg.devices.seeded(0), scoped(train_shots=25):
        noisy = qg.devices.Backend().run(tape)
    one = tape.copy(operations=[qml.RY(0.9, 0), gates[1]], shots=[25] * 1000)
    sampled = zip(*qml.execute([one], qml.device("default.qubit", seed=0))[0], strict=True)
    for ours, theirs in zip(noisy, map(np.array, sampled), strict=True):
        spread = np.cov(theirs.T)
        assert np.allclose(np.cov(ours.detach().numpy().T), spread, atol=0.12 * spread.max())
        assert np.allclose(ours.detach().mean(0), theirs.mean(0), atol=0.1 * spread.max() ** 0.5)
    # ⟨Z₁⟩ = z has the variance (1 − z²) / 25, whose slope the gradient must know.
    z, slope = 1 - np.sin(0.45) ** 2 * (1 - np.cos(1.3)), -np.sin(0.9) / 2 * (1 - np.cos(1.3))
    found = torch.autograd.grad(noisy[1].var(), angles)[0].sum().item()
    assert np.isclose(found, -2 * z * slope / 25, rtol=0.1)


def test_only_training_is_noisy():
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2
    model, optimizer = qg.models.ReuploadingNet(2, 2), qg.Adam(epochs=1, learning_rate=1e-12)
    exact, noisy = (
        qg.Classifier(model, optimizer, seed=0, train_shots=n).fit(X, y) for n in (None, 4)
    )
    assert noisy.history_["loss"][0] > 1.1 * exact.history_["loss"][0]
    assert np.allclose(noisy.outputs(X), exact.outputs(X))
