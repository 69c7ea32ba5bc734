"""From what the user typed to a clone on disk, with a name and an owner."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from ...utils.files import cache_dir, fingerprint
from ...utils.git import Git
from ...utils.locks import take_turn
from ...utils.terminal import printable

_URL = re.compile(r"(?:(?:https?|ssh|git)://[^/]+/|[\w.-]+@[\w.-]+:)(.+)")
_ON_GITHUB = re.compile(r"[A-Za-z0-9][\w-]*/[\w.-]+")
_PROTOCOLS = "https:http:ssh:git:file"


@dataclass(frozen=True)
class Repository:
    name: str  # owner/name
    folder: Path
    url: str | None = None  # to clone into `folder`

    @property
    def owner(self) -> str:
        return self.name.partition("/")[0].lower()

    def read[Result](self, work: Callable[[Path], Result]) -> Result:
        """Call `work` on the clone. A mirror is first made or brought up to date, and made again if it is damaged."""
        if not self.url:
            return work(self.folder)
        with take_turn(self.folder):
            if self.folder.exists():
                try:
                    self._update(self.url)
                    return work(self.folder)
                except InputError:
                    if self._is_sound():
                        raise
                    shutil.rmtree(self.folder)
            self._clone(self.url)
            return work(self.folder)

    def _is_sound(self) -> bool:
        try:
            Git(self.folder)("--git-dir=.", "fsck", "--no-dangling")
        except InputError:
            return False
        return True

    def _ask_origin(self, git: Git, *arguments: str) -> None:
        try:
            git(*arguments)
        except InputError as error:
            cause = _without_secrets(str(error).partition(": ")[2])
            raise InputError(f"{self.name} is not a folder here, and cannot be fetched: {cause}") from None

    def _update(self, url: str) -> None:
        _forget_address(self.folder)  # mirrors from before 0.3.0 hold it
        git = Git(self.folder, {"remote.origin.url": url}, _PROTOCOLS)
        self._ask_origin(git, "--git-dir=.", "fetch", "--quiet", "--prune", "--no-write-fetch-head", "origin")

    def _clone(self, url: str) -> None:
        """With its pull requests. A bare clone checks nothing out, so nothing in it can run."""
        scratch = self.folder.with_suffix(".part")
        shutil.rmtree(scratch, ignore_errors=True)
        git = Git(scratch.parent, protocols=_PROTOCOLS)
        self._ask_origin(git, "clone", "--quiet", "--mirror", "--", url, scratch.name)
        _forget_address(scratch)
        scratch.replace(self.folder)


def _forget_address(mirror: Path) -> None:
    """It may hold a token, and others may be able to read the cache."""
    Git(mirror)("config", "--file=config", "--unset-all", "remote.origin.url", check=False)
    (mirror / "FETCH_HEAD").unlink(missing_ok=True)


def _without_secrets(text: str) -> str:
    """Remove the parts of addresses that can hold a token: the user and password, the query and the fragment."""
    return re.sub(r"(?<=://)\S*@", "", re.sub(r"[?#;][^\s']+", "", text))


def _name_in(url: str) -> str | None:
    match = _URL.match(_without_secrets(url))
    name = match[1].strip("/").removesuffix(".git") if match else ""
    return name if "/" in name else None


def _name_of(folder: Path) -> str:
    top = folder.parent if folder.name == ".git" else folder
    return printable(f"{'local' if top.parent == Path.home() else top.parent.name}/{top.name.removesuffix('.git')}")


def _local(folder: Path) -> Repository:
    git = Git(folder)
    flags = "--is-inside-git-dir", "--path-format=absolute", "--git-common-dir", "--show-prefix"
    is_inside, shared, prefix, *_ = git("rev-parse", *flags).split("\n")
    if prefix or (is_inside == "true" and Path(shared) != folder):
        raise InputError(f"{folder} is inside a repository, not at its top: pass the repository's own folder")
    origin = git("config", "remote.origin.url", check=False).strip()
    return Repository(_name_in(origin) or _name_of(Path(shared)), folder)


def locate(source: str) -> Repository:
    """`source` is a clone's folder, a URL, or `owner/name` on GitHub."""
    if (folder := Path(source).expanduser()).is_dir():
        return _local(folder.resolve())
    url = f"https://github.com/{source}" if _ON_GITHUB.fullmatch(source) else source
    name = _name_of(Path(_without_secrets(url.removeprefix("file://")))) if url.startswith("file://") else _name_in(url)
    if not name:
        raise InputError(f"{_without_secrets(source)} is not a folder, a repository's URL or an owner/name on GitHub")
    return Repository(name, cache_dir("clones") / fingerprint(url), url)
