"""Running jobs on any executor, storing their results, and knowing when those are stale."""

from .describing import describe
from .executors import Workers
from .fingerprints import fingerprint
from .jobs import run_jobs, successes, unfinished
from .results import OtherRunError, check_folder, save_results
from .sources import package_versions
from .worker import Failure, Job

__all__ = [
    "Failure",
    "Job",
    "OtherRunError",
    "Workers",
    "check_folder",
    "describe",
    "fingerprint",
    "package_versions",
    "run_jobs",
    "save_results",
    "successes",
    "unfinished",
]
