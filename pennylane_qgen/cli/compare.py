"""``qgen compare``"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pennylane_qgen as qg

from . import options as shared
from .running import in_folder, open_executor, plain_errors


def compare(
    data: Annotated[list[str], Argument(help="One data set or several, as 'audit' takes them.")],
    model: Annotated[
        list[str],
        Option(help="file.py:name of a model, or of a dict of models by name. Repeatable."),
    ],
    label: shared.Label = None,
    target: shared.TargetOption = None,
    test: shared.Test = None,
    time: shared.Time = None,
    groups: shared.Groups = None,
    independent: shared.Independent = None,
    drop: shared.Drop = None,
    keep: shared.Keep = None,
    out: shared.Out = None,
    n_train: shared.NTrain = None,
    scoring: shared.Scoring = None,
    repeats: shared.Repeats = None,
    baselines: Annotated[bool, Option(help="Whether to add the classical baselines.")] = True,
    qubits: shared.Qubits = 8,
    header: shared.Header = None,
    decimal: shared.DecimalMark = None,
    sheet: shared.Sheet = None,
    encoding: shared.Encoding = None,
    merge_labels: shared.MergeLabels = None,
    size: shared.Size = None,
    shape: shared.Shape = None,
    white: shared.White = None,
    n_images: Annotated[int | None, Option(help="Use this many random images.", min=4)] = None,
    seed: shared.Seed = 0,
    max_circuits: shared.MaxCircuits = None,
    accelerate: shared.Accelerate = True,
    workers: shared.Workers = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Score several models on the same splits, and write a paper's main table."""
    from .data.opening import open_data, target_of
    from .data.reading import Reading

    columns: dict[str, Any] = {"label": label, "time": time, "groups": groups, "drop": drop}
    columns |= {"keep": keep, "header": header, "decimal": decimal, "sheet": sheet}
    columns |= {"encoding": encoding, "merge_labels": merge_labels}
    pixels: dict[str, Any] = {"shape": shared.sides(shape, "--shape"), "white": white}
    reading = Reading(
        **columns, **pixels, test=test, size=shared.sides(size, "--size"), n_images=n_images
    )
    options: dict[str, Any] = {"n_train": n_train, "scoring": scoring, "repeats": repeats}
    options |= {"seed": seed, "independent": independent, "baselines": None if baselines else {}}
    with plain_errors(TypeError, RuntimeError), open_executor(workers, scheduler) as executor:
        if len(data) > 1 and reading.test_file:
            raise ValueError("a file given as --test belongs to one data set, but got several.")
        models = _load_models(model)
        stems = [Path(each).stem for each in data]
        names = stems if len(set(stems)) == len(stems) else data
        sources = {}
        for name, each in zip(names, data, strict=True):
            first = next(iter(models.values()))
            first = first.get(name) if isinstance(first, Mapping) else first
            wanted = target.value if target else None if first is None else target_of(first)
            sources[name] = open_data(each, reading, qubits, wanted, seed, None)
        command: dict[str, Any] = {"name": "compare", "data": [s.name for s in sources.values()]}
        command |= {
            "model": model,
            "qubits": qubits,
            "target": target,
            **options,
            **reading.given(),
        }
        out, _ = in_folder(out, "compare", partial(qg.sweeps.check_folder, command=command))
        for name, source in sources.items():
            for option, value in source.options.items():
                options.setdefault(option, {})[name] = value
        said = [sentence for source in sources.values() for sentence in source.said]
        options |= {"record": {"command": command, "read": said}, "accelerate": accelerate}
        sets = {name: source.data for name, source in sources.items()}
        result = qg.compare(
            models, sets, executor=executor, out=out, max_circuits=max_circuits, **options
        )
    print(f"\n{result}\n\nThe report is {out / 'report.html'}, beside table.tex")


def _load_models(references: list[str]) -> dict[str, Any]:
    from .model_files import load_model

    models: dict[str, Any] = {}
    for reference in references:
        found = load_model(reference)
        named = found if isinstance(found, Mapping) else {reference.rpartition(":")[2]: found}
        for name, model in named.items():
            if name in models:
                raise ValueError(f"two models are named {name!r}. Put them in a dict by name.")
            models[name] = model
    if not models:
        raise ValueError("--model gives an empty dict.")
    return models
