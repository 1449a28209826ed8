from .backend import Backend as Backend
from .cost import Cost as Cost
from .mps.accuracy import BondLimitError as BondLimitError
from .mps.device import MPSDevice as MPSDevice
from .statevector.device import StatevectorDevice as StatevectorDevice
