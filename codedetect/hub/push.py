"""Uploading a checkpoint and its card, and nothing else."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError

from ..errors import InputError, first_line
from ..utils.files import read_json
from ..utils.integrity import check_files, model_files
from .card import model_card


def checkpoint_files(folder: Path) -> list[Path]:
    """What is named here is all that leaves the machine."""
    names = model_files(folder)
    if "pytorch_model.bin" in names:
        raise InputError(f"{folder} holds its weights as a pickle: load the model and save it again, as safetensors")
    names += [Path(name).name for name in read_json(folder / "config.json").get("code_files", [])]
    check_files(folder, names)
    return [folder / name for name in names]


@contextmanager
def _explained(action: str, advice: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the HTTP client's own errors share no public base class with the Hub's
        cause = f"the Hub answered {error.response.status_code}" if isinstance(error, HfHubHTTPError) else None
        raise InputError(f"could not {action} ({cause or first_line(error)}). {advice}") from None


def prepare_repository(
    hub_id: str, private: bool, advice: str = "Check the ID and the token's write access", token: str | None = None
) -> str:
    """Create the repository if need be, which also proves the token. Returns its full ID."""
    if not (token or get_token()):
        raise InputError("pushing needs a Hugging Face token: run `hf auth login`, or set HF_TOKEN")
    api = HfApi(token=token)
    with _explained(f"create {hub_id}", advice):
        try:
            return api.create_repo(hub_id, private=private or None).repo_id
        except HfHubHTTPError:  # most likely it exists; if not, this raises the same again
            repo_id = api.create_repo(hub_id, private=private or None, exist_ok=True).repo_id
        if private and not api.model_info(repo_id).private:
            raise InputError(f"{repo_id} already exists and is public: make it private on the Hub, or use another ID")
        return repo_id


def push(
    folder: Path,
    hub_id: str,
    private: bool = False,
    revision: str | None = None,
    message: str | None = None,
    token: str | None = None,
) -> str:
    """Upload in one commit, and return the model's address."""
    files = checkpoint_files(folder)
    model_card(folder, hub_id)  # a damaged results.json shows before a repository is created
    retry = ["codedetect", "push", str(folder), hub_id, *["--private"] * private]
    retry += ["--revision", revision] if revision else []
    advice = f"The checkpoint is safe in {folder}; retry with: {shlex.join(retry)}"
    repo_id = prepare_repository(hub_id, private, advice, token)
    operations = [CommitOperationAdd(path.name, path) for path in files]
    operations.append(CommitOperationAdd("README.md", model_card(folder, repo_id).encode()))
    api = HfApi(token=token)
    with _explained(f"upload to {repo_id}", advice):
        if revision:
            api.create_branch(repo_id, branch=revision, exist_ok=True)
        api.create_commit(
            repo_id, operations, commit_message=message or "Upload codedetect checkpoint", revision=revision
        )
    return f"{api.endpoint}/{repo_id}"
