"""The CPU time of `read_table` on tables of 100 MB, as a ratio to `pandas.read_csv`."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from pennylane_qgen.datasets import read_table

RNG = np.random.default_rng(0)
N_BYTES = 100_000_000


def floats(n_rows, n_columns):
    return pd.DataFrame(RNG.normal(size=(n_rows, n_columns)).round(6)).add_prefix("x")


def write(path, block, **options):
    """Repeat the block's rows until the file is large enough. Every row gets its own number."""
    block = block.assign(label=RNG.choice(["solid", "gas"], len(block)))
    header, *rows = block.to_csv(index=False, **options).splitlines(keepends=True)
    n_rows, separator = N_BYTES * len(rows) // sum(map(len, rows)), options.get("sep", ",")
    with path.open("w") as file:
        file.write(f"number{separator}{header}")
        file.writelines(f"{k}{separator}{rows[k % len(rows)]}" for k in range(n_rows))


def seconds(read):
    start = time.process_time()
    read()
    return time.process_time() - start


if __name__ == "__main__":
    words = {f"w{k}": RNG.choice(["Oslo", "Lyon", "Zürich", None], 5000) for k in range(5)}
    tables = {
        "10 columns": (floats(5000, 10), {}),
        "10 columns, half of them words": (floats(5000, 5).assign(**words), {}),
        "10 columns with decimal commas": (floats(5000, 10), {"sep": ";", "decimal": ","}),
        "784 pixels": (pd.DataFrame(RNG.integers(256, size=(200, 784))).add_prefix("p"), {}),
        "20,000 columns": (floats(12, 20_000), {}),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (block, options) in tables.items():
            write(path := Path(folder, "table.csv"), block, **options)
            readers = partial(read_table, path), partial(pd.read_csv, path, **options)
            ours, theirs = np.min([list(map(seconds, readers)) for _ in range(3)], axis=0)
            print(f"{name}: {ours:.2f} s, {ours / theirs:.2f} times that of pandas")
