"""Torch modules that map inputs to outcome probabilities. They have no ``fit``."""

from .circuit_model import CircuitModel
from .grid_net import GridNet
from .layouts import HiddenSpec, Layout, QuanvSpec
from .model import Model
from .phase_qcnn import PhaseQCNN
from .qnode_model import QNodeModel
from .quantum_kernel import QuantumKernel
from .quanv2d import Quanv2d
from .quanv_net import QuanvNet
from .reuploading_net import ReuploadingNet
from .torch_model import TorchModel

__all__ = [
    "CircuitModel",
    "GridNet",
    "HiddenSpec",
    "Layout",
    "Model",
    "PhaseQCNN",
    "QNodeModel",
    "QuantumKernel",
    "Quanv2d",
    "QuanvNet",
    "QuanvSpec",
    "ReuploadingNet",
    "TorchModel",
]
