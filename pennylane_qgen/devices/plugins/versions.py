"""The oldest release of each plugin whose insides we have been checked against."""

from functools import cache
from importlib import metadata

from packaging.version import Version

#: By the start of its devices' names: the package, its oldest release, and our extra for it.
PLUGINS = {
    "qiskit.": ("pennylane-qiskit", "0.45", "qiskit"),
    "ionq.": ("pennylane-ionq", "0.45", "ionq"),
    "braket.": ("amazon-braket-pennylane-plugin", "1.36", "braket"),
    "cirq.": ("pennylane-cirq", "0.44", "cirq"),
    "lightning.gpu": ("pennylane-lightning-gpu", "0.45", "gpu"),
}


def plugin_of(name: str) -> tuple[str, str, str] | None:
    return next((plugin for start, plugin in PLUGINS.items() if name.startswith(start)), None)


@cache
def check_version(name: str) -> None:
    """Refuse the device called `name` if its plugin is too old."""
    if (plugin := plugin_of(name)) is None:
        return
    package, oldest, extra = plugin
    # A build from source may go by another name, and then says nothing of its version.
    for found in metadata.distributions(name=package):
        if Version(found.version).release < Version(oldest).release:
            raise ImportError(
                f"{name!r} needs {package} {oldest} or newer, but {found.version} is installed. "
                f'Upgrade it with: pip install "pennylane-qgen[{extra}]"'
            )
        return
