from functools import partial
from itertools import combinations

import numpy as np
import pennylane as qml
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from support import output_and_gradient

import pennylane_qgen as qg
from pennylane_qgen.devices.scope import scoped
from pennylane_qgen.models import (
    HiddenSpec,
    Layout,
    Quanv2d,
    QuanvNet,
    QuanvSpec,
    ReuploadingNet,
    TorchModel,
)

RNG = np.random.default_rng(0)
IMAGES = RNG.random((2, 1, 13, 16))


@qml.qnode(qml.device("default.qubit"))
def gate_by_gate(values, weights):
    """The paper's circuit on one input, from PennyLane's own gates."""
    for chunk, row in zip(values.split(4), weights, strict=True):
        for wire, value in enumerate(chunk):
            qml.RY(value, wire)
        for wire, angles in enumerate(row.view(8, 3)[:4]):
            qml.U3(*angles, wire)
        for wire, angles in enumerate(row.view(8, 3)[4:]):
            qml.ctrl(qml.U3, wire)(*angles, (wire + 1) % 4)
    return qml.probs(range(4)), *(qml.expval(qml.Z(wire)) for wire in range(3))


def test_the_papers_model_matches_default_qubit_gate_by_gate():
    model = QuanvNet((1, 13, 16), 10, "paper").double()
    features = torch.tensor(IMAGES[0])
    for layer in model.layers:
        rows, columns = (range(0, size - 3, 3) for size in features.shape[1:])
        patches = [features[:, r : r + 4, c : c + 4].flatten() for r in rows for c in columns]
        values = [torch.stack(gate_by_gate(p, layer.circuits.weights[0])[1:]) for p in patches]
        features = torch.stack(values).T.view(3, len(rows), len(columns))
    expected = gate_by_gate(features.flatten(), model.classifier.circuits.weights[0])[0]
    results = [model(IMAGES[:1])[0], expected]
    grads = [torch.autograd.grad(r[3] - r[7], list(model.parameters())) for r in results]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*grads)


@qml.qnode(qml.device("default.qubit"))
def mirrored(values, weights):
    def block(row):
        for wire, angles in enumerate(row.view(8, 3)[:4]):
            qml.U3(*angles, wire)
        for wire, angles in enumerate(row.view(8, 3)[4:]):
            qml.ctrl(qml.U3, wire)(*angles, (wire + 1) % 4)

    for wire in range(4):
        qml.H(wire)
    for chunk, row in zip(values.T.split(4), weights, strict=True):
        block(row)
        for wire, value in enumerate(chunk):
            qml.RY(value, wire)
        qml.adjoint(block)(row)
    ones = (wires for size in (1, 2, 3, 4) for wires in combinations(range(4), size))
    return qml.probs(range(4)), *(qml.expval(qml.prod(*map(qml.Z, wires))) for wires in ones)


def test_a_pooled_model_with_hidden_circuits_matches_default_qubit_gate_by_gate():
    options = {"shares_scales": True, "amplitudes": True, "max_pool": True, "mirrored": True}
    layers = (QuanvSpec(2, 2, 1, 0, 0.9, pool=2, **options),)
    layout = Layout(layers, 1, 0.7, mirrored_head=True, hidden=HiddenSpec(2, 2, 3.0))
    model, image = QuanvNet((1, 5, 4), 10, layout).double(), torch.tensor(IMAGES[:1, :, :5, :4])
    banks = model.layers[0], model.hidden, model.classifier
    (first,), hidden, (last,) = (each.circuits.weights for each in banks)

    patches = torch.nn.functional.unfold(image, 2)[0].T
    sizes = (mirrored(0.9 * patches, first)[0][:, :2] + 0.001).sqrt().view(4, 3, 2)
    spans = slice(0, 2), slice(1, 4)
    rows = [torch.cat([sizes[down, across].amax((0, 1)) for across in spans]) for down in spans]
    products = [mirrored(3.0 * row[None], w)[1:] for row, w in zip(rows, hidden, strict=True)]
    expected = mirrored(0.7 * (torch.cat(sum(products, ())).relu() - 0.036)[None], last)[0]
    torch.testing.assert_close(model(image), expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("head", ["pvm", "pauli-z"])
def test_the_default_loss_smooths_labels_as_torch_does(head):
    model, labels = QuanvNet((1, 4, 4), 3, head=head), torch.tensor([2, 0])
    output = model(IMAGES[..., :4, :4])
    logits = model.head.sharpness * model.head.scores(output)
    expected = torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.03)
    torch.testing.assert_close(model.head.loss(output, labels), expected)


def test_parameter_shift_matches_backprop_through_both_layers():
    layout = Layout((QuanvSpec(2, 2, 2, scale=0.8), QuanvSpec(2, 2, 1)), 1, 0.5)
    model, images = QuanvNet((1, 4, 6), 3, layout).double(), IMAGES[..., :4, :6]
    shifted = model.on_device(diff_method="parameter-shift")
    assert np.allclose(
        output_and_gradient(shifted, images)[1], output_and_gradient(model, images)[1]
    )


@pytest.mark.parametrize(
    "geometry",
    [
        {"kernel_size": 2},
        {"kernel_size": (3, 2), "stride": (2, 3), "padding": (2, 0)},
        {"kernel_size": (1, 3), "dilation": 2, "padding": 1},
        {"kernel_size": (2, 3), "padding": "same"},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_quanv2d_reads_the_same_patches_as_conv2d(geometry):
    layer, images = Quanv2d(2, 6, **geometry).double(), torch.tensor(RNG.random((2, 2, 5, 7)))
    size = 2 * np.prod(layer.kernel_size)
    picker = torch.nn.Conv2d(2, size, **geometry, bias=False).double()
    picker.weight.data = torch.eye(size, dtype=torch.float64).view_as(picker.weight)
    patches, output = picker(images), layer(images)
    assert output.shape == (2, 6, *patches.shape[2:])
    for row, column in [(0, 0), (-1, -1), (1, 1)]:
        halves = [gate_by_gate(patches[1, :, row, column], w)[1:] for w in layer.circuits.weights]
        torch.testing.assert_close(output[1, :, row, column], torch.stack([*halves[0], *halves[1]]))
    torch.testing.assert_close(layer(images[0]), output[0])


def test_further_channels_are_products_of_z_from_the_same_circuit():
    layer = Quanv2d(1, 7, 2, n_wires=3, channels_per_circuit=7).double()
    image = torch.tensor(IMAGES[0, :, :2, :2])

    @qml.qnode(qml.device("default.qubit"))
    def products():
        qg.templates.DataReuploading(image.flatten(), layer.circuits.weights[0], range(3))
        words = ["ZII", "IZI", "IIZ", "ZZI", "ZIZ", "IZZ", "ZZZ"]
        return [qml.expval(qml.pauli.string_to_pauli_word(word)) for word in words]

    torch.testing.assert_close(layer(image).flatten(), torch.stack(products()))


def test_amplitude_channels_are_the_roots_of_default_qubits_probabilities():
    layer = Quanv2d(1, 20, 2, amplitudes=True).double()
    image = torch.tensor(IMAGES[0, :, :2, :2])
    probs = [gate_by_gate(image.flatten(), weights)[0][:10] for weights in layer.circuits.weights]
    torch.testing.assert_close(layer(image).flatten(), (torch.cat(probs) + 0.001).sqrt())


def test_the_default_model_has_a_gradient_with_very_few_shots():
    model = QuanvNet((1, 4, 4), 2)
    with qg.devices.seeded(0), scoped(train_shots=2):
        model(IMAGES[..., :4, :4])[:, 0].sum().backward()
    assert all(weights.grad.isfinite().all() for weights in model.parameters())


@pytest.mark.parametrize("shape", [(1, 4, 4), (1, 28, 28), (3, 32, 32), (3, 200, 90)], ids=str)
def test_most_parameters_of_the_default_model_are_in_circuits(shape):
    counts = QuanvNet(shape, 10).count_parameters()
    assert counts["circuit"] >= 2 * counts["classical"]


def test_a_standardizing_model_predicts_each_image_alone_and_refits_afresh(tmp_path):
    images, labels = np.random.default_rng(0).random((8, 1, 4, 4)), np.arange(8) % 2
    layout = Layout((QuanvSpec(6, 2, 1, 0, 1.0, 6, True, pool=2, spread=0.25),), 2, 0.5)
    clf = qg.Classifier(QuanvNet((1, 4, 4), 2, layout), qg.Adam(epochs=3), seed=0)
    together = clf.fit(images, labels).outputs(images)
    qg.save(clf, tmp_path / "model.safetensors")
    alone = qg.load(tmp_path / "model.safetensors").outputs(images[:1])
    again = clf.set_params(model=clf.model_).fit(images, labels).outputs(images)
    np.testing.assert_allclose(alone, together[:1], atol=1e-6)
    np.testing.assert_allclose(again, together, atol=1e-6)


def test_quanv2d_passes_gradients_to_its_input():
    images = torch.tensor(RNG.random((1, 2, 3, 3)), requires_grad=True)
    assert torch.autograd.gradcheck(Quanv2d(2, 2, 2, scale=0.7).double(), images)


@pytest.mark.parametrize(
    ("n_classes", "head", "n_outcomes", "n_wires"),
    [
        (2, "pvm", 2, 4),
        (10, "pvm", 16, 4),
        (26, "pvm", 32, 5),
        (4, "pauli-z", 4, 4),
        (13, "pauli-z", 13, 5),
    ],
)
def test_the_head_is_sized_from_the_classes(n_classes, head, n_outcomes, n_wires):
    colour = QuanvNet((3, 12, 16), n_classes, "small", head=head), RNG.random((2, 3, 12, 16))
    for model, inputs in [colour, (ReuploadingNet(5, n_classes, head=head), RNG.random((2, 5)))]:
        assert model(inputs).shape == (2, n_outcomes)
        assert torch.allclose(model(inputs).sum(1), torch.ones(2), atol=1e-4)
        assert model.n_wires == n_wires


def test_every_form_of_the_images_gives_the_same_answer():
    model, pixels = QuanvNet((1, 13, 16), 3, "paper"), (255 * IMAGES).astype(np.uint8)
    for form in (pixels, pixels.astype(int), pixels[:, 0], pixels.tolist(), torch.tensor(pixels)):
        assert torch.allclose(model(form), model(pixels / 255), atol=1e-5)


@pytest.mark.parametrize("model", [QuanvNet((1, 13, 16), 3), Quanv2d(1, 2, 3)], ids=type)
def test_each_type_of_pixel_is_read_rightly_or_refused(model):
    levels = torch.tensor((255 * IMAGES).round())
    for pixels, white in [(levels.byte(), 255), ((257 * levels).to(torch.uint16), 65535)]:
        assert torch.allclose(model(pixels), model(pixels.double() / white), atol=1e-5)
    assert torch.equal(model(levels > 99), model((levels > 99).float()))
    for pixels, message in [
        (levels, "by 255"),
        (levels + 0.5, "by 255"),
        (levels // 16, "reach 15"),
        (levels.short() - 128, "span -12"),
    ]:
        with pytest.raises(ValueError, match=message):
            model(pixels)


@pytest.mark.parametrize("layout", ["default", "banded", "hardware"])
@settings(max_examples=5)
@given(st.sampled_from([1, 3]), st.integers(4, 140), st.integers(4, 70))
@example(1, 4, 4)
@example(3, 31, 26)
def test_a_fitted_layout_sees_every_pixel(layout, channels, height, width):
    model = QuanvNet((channels, height, width), 3, layout).eval()
    images = torch.tensor(RNG.random((1, channels, height, width)), requires_grad=True)
    assert torch.autograd.grad(model(images)[0, 0], images)[0].all()


def test_the_default_layout_stops_growing():
    counts = [QuanvNet((3, side, side), 10).count_parameters() for side in (64, 1024)]
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m(255 * IMAGES), "Divide 0–255 values by 255"),
        (lambda m: m(np.moveaxis(IMAGES, 1, 3)), "channels last"),
        (lambda m: m(IMAGES[..., :12]), r"shape \(N, 1, 13, 16\)"),
        (lambda m: m(IMAGES * np.nan), "finite"),
        (lambda m: m((1000 * IMAGES).astype(int)), "0 to 255"),
        (lambda m: QuanvNet((28, 28, 3), 10), "channels first"),
        (lambda m: QuanvNet((1, 8, 8), 10, "paper"), "at least 13×13"),
        (lambda m: QuanvNet((1, 28, 28), 65), "too many for the head"),
        (lambda m: QuanvNet((1, 28, 28), 10, "big"), "'default', .*'paper'"),
        (lambda m: Quanv2d(1, 1, 3)(torch.zeros(1, 1, 2, 5)), "smaller than the 3×3 kernel"),
        (lambda m: Quanv2d(1, 1, 3, n_wires=7), "at most 6 wires"),
        (lambda m: Quanv2d(1, 1, 3, channels_per_circuit=16), "at most 15"),
        (lambda m: ReuploadingNet(2, 2)([[1e4, 0]]), "Standardize"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(QuanvNet((1, 13, 16), 3, "paper"))


def test_pixels_mean_the_same_in_a_users_module_and_in_the_controls():
    levels, labels = RNG.integers(256, size=(6, 1, 2, 2)), np.arange(6) % 2
    model = TorchModel(torch.nn.Sequential(Quanv2d(1, 2, 2), torch.nn.Flatten()), 2)
    clf = qg.Classifier(model, qg.Adam(epochs=1), seed=0).fit(levels, labels)
    forms = [levels / 255, levels, levels.astype(np.uint8), (257 * levels).astype(np.uint16)]
    outputs = [clf.outputs(qg.datasets.RandomStates((x, labels)).sample(6, 0)[0]) for x in forms]
    assert np.allclose(outputs, outputs[0], atol=0.01)
    kept = {qg.generalization.input_robustness(clf, x, noise=3, draws=4) for x in forms}
    assert len(kept) == 1


def test_a_classical_first_layer_still_gets_floats():
    layers = torch.nn.Conv2d(1, 1, 1), Quanv2d(1, 2, 2), torch.nn.Flatten()
    model, mask = TorchModel(torch.nn.Sequential(*layers), 2), IMAGES[..., :2, :2] > 0.5
    assert torch.equal(model(mask), model(mask.astype(float)))


def test_augmenting_shifts_and_mirrors_whole_images():
    image = np.arange(2 * 4 * 5).reshape(2, 4, 5) / 64
    padded = np.pad(image, [(0, 0), (1, 1), (1, 1)], "edge")
    moves = [padded[:, r : r + 4, c : c + 5] for r in range(3) for c in range(3)]
    for flip, expected in [(False, moves), (True, moves + [move[..., ::-1] for move in moves])]:
        model = QuanvNet(image.shape, 2, shift=1, flip=flip).double()
        with qg.devices.seeded(0):
            moved = model.augment(model.prepare(np.stack([image] * 300))).numpy()
        assert {each.tobytes() for each in moved} == {each.tobytes() for each in expected}


def test_training_for_shots_sees_the_spread_that_real_shots_give():
    layout = Layout((QuanvSpec(4, 2, 2, scale=2.0),), 4, 2.0, head_parts=2)
    model, images = QuanvNet((1, 4, 2), 4, layout), np.tile(IMAGES[:1, :, :4, :2], (4000, 1, 1, 1))
    sampled = model.on_device(shots=50, seed=0)(images)
    with qg.devices.seeded(0), scoped(train_shots=50):
        trained_on = [model(images) for _ in range(4)][-1]
    torch.testing.assert_close(trained_on.mean(0), sampled.mean(0), atol=0.003, rtol=0)
    torch.testing.assert_close(trained_on.std(0), sampled.std(0), atol=0, rtol=0.06)


def test_each_classifier_circuit_reads_its_own_band_of_rows():
    layout = Layout((QuanvSpec(2, 1, 1),), head_circuits=6, head_scale=0.5, head_parts=3)
    model, images = QuanvNet((1, 3, 2), 2, layout), torch.rand(1, 1, 3, 2, requires_grad=True)
    model.classifier.circuits.scale.data[[0, 1, 4, 5]] = 0
    slopes = torch.autograd.grad(model(images)[0, 0], images)[0][0, 0]
    assert (slopes != 0).tolist() == [[False, False], [True, True], [False, False]]


def test_a_fit_does_not_depend_on_brightness_or_contrast():
    images, labels = RNG.random((8, 1, 4, 4)), np.arange(8) % 2
    clf = qg.Classifier(QuanvNet((1, 4, 4), 2, "small").double(), qg.Adam(epochs=2), seed=0)
    bright, dim = (clf.fit(each, labels).outputs(each) for each in (images, 0.5 + images / 50))
    np.testing.assert_allclose(dim, bright, atol=1e-6)


def own_model():
    return TorchModel(lambda: torch.nn.Sequential(Quanv2d(1, 2, 4), torch.nn.Flatten()), 2)


def small_net():
    return QuanvNet((1, 4, 4), 2, "small")


@pytest.mark.parametrize("build", [own_model, small_net])
@pytest.mark.parametrize(("dtype", "high"), [(np.uint8, 255), (np.uint16, 3000)])
def test_a_dark_image_is_read_alike_alone_and_among_others(build, dtype, high):
    pixels = RNG.integers(high, size=(6, 1, 4, 4), dtype=dtype)
    pixels[:4] %= 5
    clf = qg.Classifier(build(), qg.Adam(epochs=1, batch_size=1), seed=0).fit(pixels, [0, 1] * 3)
    for n in (1, 4):
        np.testing.assert_allclose(clf.outputs(pixels[:n]), clf.outputs(pixels)[:n], atol=1e-5)


@pytest.mark.parametrize(
    ("build", "dtype", "high"),
    [
        (own_model, np.uint8, 1),
        (own_model, np.int64, 16),
        (own_model, np.uint16, 255),
        (small_net, np.uint8, 1),
        (lambda: QuanvNet((1, 4, 4), 2, Layout((QuanvSpec(2, 4, 1),))), np.int64, 16),
    ],
)
def test_a_training_set_that_would_be_black_is_refused(build, dtype, high):
    pixels = RNG.integers(high + 1, size=(12, 1, 4, 4), dtype=dtype)
    with pytest.raises(ValueError, match="read as black"):
        qg.Classifier(build(), qg.Adam(epochs=1, batch_size=4)).fit(pixels, [0, 1] * 6)


def test_big_endian_pixels():
    model, pixels = small_net(), RNG.integers(2**16, size=(2, 1, 4, 4), dtype=np.uint16)
    assert torch.equal(model(pixels.astype(">u2")), model(pixels))


@pytest.mark.filterwarnings("error")
def test_quanv2d_follows_torchs_generator_and_quanvnet_leaves_it_alone():
    torch.manual_seed(1)
    first, second = (Quanv2d(1, 2, 2).circuits.weights for _ in range(2))
    torch.manual_seed(1)
    small_net()
    assert torch.equal(Quanv2d(1, 2, 2).circuits.weights, first) and not torch.equal(first, second)
    own_model().reset_parameters(0)


@pytest.mark.parametrize("build", [own_model, small_net])
@pytest.mark.parametrize("n_masks", [1, 12])
def test_masks_as_bytes_are_refused_in_any_batch(build, n_masks):
    images = RNG.integers(256, size=(12, 1, 4, 4), dtype=np.uint8)
    images[:n_masks] %= 2
    with pytest.raises(ValueError, match="read as black"):
        build()(images)


@pytest.mark.parametrize("white", [1, 16, 4095])
@pytest.mark.parametrize("kind", [partial(QuanvNet, (1, 4, 4), 2), partial(Quanv2d, 1, 2, 2)])
def test_white_can_be_given(kind, white):
    pixels = torch.tensor(RNG.integers(white + 1, size=(3, 1, 4, 4)))
    expected = kind(seed=0)(pixels / white)
    for form in (pixels, pixels.to(torch.uint16), pixels / white):
        assert torch.allclose(kind(white=white, seed=0)(form), expected, atol=1e-5)


def test_a_saved_model_keeps_its_white_and_refuses_another_bit_depth():
    bytes_ = RNG.integers(256, size=(6, 1, 4, 4), dtype=np.uint8)
    deep, outputs = bytes_ * np.uint16(16), []
    for white, pixels in [(4080, deep), (None, bytes_)]:
        model = QuanvNet((1, 4, 4), 2, "small", white=white)
        qg.save(qg.Classifier(model, qg.Adam(epochs=1), seed=0).fit(pixels, [0, 1] * 3), "model")
        outputs.append((clf := qg.load("model")).outputs(pixels))
    np.testing.assert_allclose(*outputs, atol=1e-4)
    np.testing.assert_allclose(clf.outputs(bytes_ * np.uint16(257)), outputs[1], atol=1e-4)
    with pytest.raises(ValueError, match="far darker"):
        clf.predict(deep[:1])


@pytest.mark.parametrize("black", [0, -0.1, -1])
@pytest.mark.parametrize("factor", [1 / 255, 1 / 16, 16])
def test_floats_on_another_scale_than_in_training_are_refused(factor, black):
    images = np.random.default_rng(0).uniform(black, 1, (6, 1, 4, 4))
    clf = qg.Classifier(QuanvNet((1, 4, 4), 2, "small"), qg.Adam(epochs=1), seed=0)
    clf.fit(images, [0, 1] * 3).predict(np.r_[images, images / 255])
    with pytest.raises(ValueError, match=r"far (darker|brighter)"):
        clf.predict(factor * images)
    clf.model_.forget_inputs()
    assert len(clf.predict(factor * images)) == 6


def test_standardized_images_need_a_model_that_was_trained_on_such():
    rng = np.random.default_rng(0)
    images = 1.0 * (rng.random((6, 1, 8, 8)) < 0.3)
    standardized = (images - images.mean()) / images.std()
    clf = qg.Classifier(QuanvNet((1, 8, 8), 2, "small"), qg.Adam(epochs=1), seed=0)
    assert len(clf.fit(standardized, [0, 1] * 3).predict(standardized)) == 6
    assert len(clf.fit(images, [0, 1] * 3).predict(rng.normal(images, 0.4))) == 6
    with pytest.raises(ValueError, match="without standardizing"):
        clf.predict(standardized[:1])
    with pytest.raises(ValueError, match="without standardizing"):
        qg.Classifier(clf.model_, warm_start=True).fit(standardized, [0, 1] * 3)
    expected = clone(clf).fit(standardized, [0, 1] * 3).outputs(standardized)
    refitted = clf.set_params(model=clf.model_).fit(standardized, [0, 1] * 3)
    np.testing.assert_allclose(refitted.outputs(standardized), expected, atol=1e-6)


@pytest.mark.parametrize(("n_images", "drops"), [(16_000, True), (16_001, False)])
def test_only_training_on_few_images_has_dropout(n_images, drops):
    model, images = QuanvNet((1, 2, 2), 2), torch.rand(n_images, 1, 2, 2)

    def is_random(net):
        return not torch.equal(net(images[:4]), net(images[:4]))

    assert not is_random(model)
    for start in model.fresh(0, images), model.warm(images):
        assert is_random(start) == drops and not is_random(start.eval())


def test_a_saved_model_has_an_equal_layout():
    clf = qg.Classifier(QuanvNet((1, 4, 6), 2), qg.Adam(epochs=1), seed=0)
    qg.save(clf.fit(RNG.random((2, 1, 4, 6)), [0, 1]), "model")
    assert qg.load("model").model_.layout == clf.model.layout


def test_the_cost_names_the_largest_circuit_of_any_layer():
    """The second layer reads 3·3·12 values, four at a time, with eight CNOTs in between."""
    cost = QuanvNet((1, 28, 28), 10, "banded", shots=10).cost(np.zeros((1, 1, 28, 28)))
    assert (cost.circuits, cost.two_qubit_gates) == (49 * 3 + 9 * 4 + 12, 27 * 8)


def noisy_patterns(shape, n_images):
    rng, labels = np.random.default_rng(0), np.arange(n_images) % 3
    return 0.8 * rng.random((3, *shape))[labels] + 0.2 * rng.random((n_images, *shape)), labels


@pytest.mark.parametrize("layout", ["default", "hardware"])
def test_a_short_fit_predicts_as_it_did_in_training(layout):
    images, labels = noisy_patterns((1, 5, 7), 18)
    clf = qg.Classifier(QuanvNet((1, 5, 7), 3, layout), qg.Adam(epochs=8), seed=0)
    predicting = clf.fit(images, labels).model_
    stored = predicting(images)
    assert clf.score(images, labels) == 1
    predicting.layers.train()
    assert (predicting(images) - stored).abs().max() < 0.01


@pytest.mark.parametrize("layout", ["default", "hardware"])
def test_a_batch_of_one_image_with_one_position_trains(layout):
    images, labels = noisy_patterns((1, 2, 2), 6)
    model = QuanvNet((1, 2, 2), 3, layout)
    assert model(images[:1]).allclose(model.eval()(images[:1]))
    clf = qg.Classifier(model, qg.Adam(epochs=4, batch_size=1), seed=0).fit(images, labels)
    assert clf.history_["loss"].iloc[-1] < clf.history_["loss"].iloc[0]


def test_a_model_left_in_training_mode_predicts_and_is_measured_as_before():
    images, labels = noisy_patterns((1, 4, 4), 6)
    clf = qg.Classifier(QuanvNet((1, 4, 4), 3), qg.Adam(epochs=2), seed=0).fit(images, labels)
    sharpness = partial(qg.generalization.sharpness, clf, images, labels, steps=1)
    scores, rise = clf.class_scores(images), sharpness()
    clf.model_.train()
    np.testing.assert_allclose(clf.class_scores(images[:1]), scores[:1], atol=1e-6)
    assert sharpness() == pytest.approx(rise)
    assert all(layer.training for layer in clf.model_.modules())
