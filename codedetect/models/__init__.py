"""All that a checkpoint needs to predict. Importing this registers it with the Auto classes.

Checkpoints carry these files, except `saving.py`, as remote code. So they import only each other and `..text`.
"""

from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from .configuration import CodeDetectConfig
from .modeling import CodeDetectOutput
from .saving import CodeDetectModel
from .tokenization import CodeDetectTokenizer, Encoding

__all__ = ["CodeDetectConfig", "CodeDetectModel", "CodeDetectOutput", "CodeDetectTokenizer", "Encoding"]

AutoConfig.register(CodeDetectConfig.model_type, CodeDetectConfig)
AutoModelForSequenceClassification.register(CodeDetectConfig, CodeDetectModel)
AutoTokenizer.register(CodeDetectConfig, CodeDetectTokenizer)
