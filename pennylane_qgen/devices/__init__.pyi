from .backend import Backend as Backend
from .chip import chip_noise as chip_noise
from .cost import Cost as Cost
from .mps import BondLimitError as BondLimitError
from .mps import MPSDevice as MPSDevice
from .statevector import StatevectorDevice as StatevectorDevice
