"""Tell machine-written code from human code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .utils.registration import register_with_transformers

if TYPE_CHECKING:
    from .detectors.detector import Detector
    from .training.arguments import DetectionArguments
    from .training.trainers.class_weight import ClassWeightTrainer
    from .training.trainers.consistency import ConsistencyTrainer
    from .training.trainers.detection import DetectionTrainer
    from .training.trainers.differential_rate import DifferentialRateTrainer

__version__ = "0.3.0"
__all__ = [
    "ClassWeightTrainer",
    "ConsistencyTrainer",
    "DetectionArguments",
    "DetectionTrainer",
    "Detector",
    "DifferentialRateTrainer",
]

# Each is imported on first use, so that the command starts at once and a scan needs no torch.
_HOMES = {
    "Detector": "detectors.detector",
    "DetectionArguments": "training.arguments",
    "ClassWeightTrainer": "training.trainers.class_weight",
    "ConsistencyTrainer": "training.trainers.consistency",
    "DetectionTrainer": "training.trainers.detection",
    "DifferentialRateTrainer": "training.trainers.differential_rate",
}

register_with_transformers()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'codedetect' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
