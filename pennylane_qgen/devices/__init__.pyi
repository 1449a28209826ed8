from .backend import Backend as Backend
from .cost import Cost as Cost
from .mps import BondLimitError as BondLimitError
from .mps import MPSDevice as MPSDevice
from .statevector import StatevectorDevice as StatevectorDevice
