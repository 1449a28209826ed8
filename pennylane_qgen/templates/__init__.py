"""Circuits and measurement heads, to use as one uses ``qml.templates``."""

from .blocks import Block
from .cluster_ground_state import ClusterGroundState
from .controlled_u3 import ControlledU3
from .conv_layer import ConvLayer
from .data_reuploading import DataReuploading
from .grid_qcnn import GridQCNN
from .head import Head
from .least_likely_head import LeastLikelyHead
from .memorizing_circuit import MemorizingCircuit
from .pauli_z_head import PauliZHead
from .pool_layer import PoolLayer
from .prepare_states import PrepareStates
from .pvm_head import PVMHead, probability_amplitude_regularizer
from .qcnn import QCNN
from .swap_test import SwapTest

__all__ = [
    "QCNN",
    "Block",
    "ClusterGroundState",
    "ControlledU3",
    "ConvLayer",
    "DataReuploading",
    "GridQCNN",
    "Head",
    "LeastLikelyHead",
    "MemorizingCircuit",
    "PVMHead",
    "PauliZHead",
    "PoolLayer",
    "PrepareStates",
    "SwapTest",
    "probability_amplitude_regularizer",
]
