"""Finding out within seconds whether a Hub repository can be had. The libraries' own retries take minutes."""

from pathlib import Path
from textwrap import shorten

from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled, RemoteEntryNotFoundError

from ..errors import InputError, first_line
from ..recipes import NO_BACKBONE
from ..utils.files import real_path


def why_unreachable(name: str, kind: str = "model", revision: str | None = None) -> str | None:
    try:
        file = "config.json" if kind == "model" else "README.md"
        get_hf_file_metadata(hf_hub_url(name, file, repo_type=kind, revision=revision), timeout=5)
    except HFValidationError:
        return "there is no such folder"
    except OfflineModeIsEnabled:
        return "it is neither a folder here nor in the cache, and HF_HUB_OFFLINE is set"
    except RemoteEntryNotFoundError:
        return "it has no config.json" if kind == "model" else None
    except HfHubHTTPError as error:
        return f"it is not a folder here, and the Hub answered {error.response.status_code}"
    except Exception as error:  # the HTTP client's own errors share no public base class with the Hub's
        return f"it is not a folder here, and the Hub cannot be reached: {shorten(first_line(error), 100)}"
    return None


def is_local_model(name: str, flag: str, revision: str | None = None) -> bool:
    """True for a folder, or a cached copy while the Hub is out of reach. Raises if the model cannot be had at all."""
    if name == NO_BACKBONE:
        return True
    if real_path(Path(name)).is_dir():
        if not (Path(name) / "config.json").is_file():
            if (Path(name) / "adapter_config.json").is_file():
                raise InputError(f"{name} holds only a peft adapter: save the model that `merge_and_unload()` returns")
            if first := min(Path(name).glob("*-*/results.json"), default=None):
                raise InputError(f"{name} holds several runs, and one is needed: name it, as in {first.parent}")
            raise InputError(f"{name} has no config.json, so it is not a model: pass another with {flag}")
        return True
    reason = why_unreachable(name, revision=revision)
    if reason is None:
        return False
    if "no such folder" not in reason and isinstance(
        try_to_load_from_cache(name, "config.json", revision=revision), str
    ):
        return True
    raise InputError(f"the model {name} cannot be loaded ({reason}): pass a local folder or another ID with {flag}")
