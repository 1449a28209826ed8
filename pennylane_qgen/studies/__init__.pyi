from .arms import Arm as Arm
from .replays import Replayed as Replayed
from .replays import Trained as Trained
from .results import Results as Results
from .study import Study as Study
