"""Tell machine-written code from human code."""

from typing import TYPE_CHECKING, Any

from .registration import register_with_transformers

if TYPE_CHECKING:
    from .detector import Detector

__version__ = "0.3.0"
__all__ = ["Detector"]

register_with_transformers()


def __getattr__(name: str) -> Any:
    if name == "Detector":  # imported on first use, so that the command starts at once
        from .detector import Detector

        return Detector
    raise AttributeError(f"module 'codedetect' has no attribute {name!r}")
