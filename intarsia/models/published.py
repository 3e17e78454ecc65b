"""Fetches a published model from the Hugging Face hub, and keeps what is built from it under INTARSIA_CACHE."""

import hashlib
import logging
import pkgutil
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from intarsia.models.sessions import gpus

log = logging.getLogger(__name__)


class HubFile(NamedTuple):
    size: int
    sha256: str


class Published(NamedTuple):
    repository: str
    revision: str
    files: Mapping[str, HubFile]
    builder: str
    """`module:function`, which takes the files' paths by name, a folder to fill, and whether to quantise."""
    version: int = 1
    """Raise it with any change to what is built."""

    @property
    def identity(self) -> str:
        return f"{self.repository}@{self.revision}"

    @property
    def download_bytes(self) -> int:
        return sum(file.size for file in self.files.values())

    def home(self, cache: Path) -> Path:
        """Holds all that is kept of the model."""
        return cache / "models" / self.repository.replace("/", "--")

    def built(self, cache: Path) -> Path:
        precision = "fp32" if gpus() else "int8"  # Quantised operators run on CPUs only.
        return self.home(cache) / f"{self.revision[:12]}-{precision}-v{self.version}"

    def fetch(self, cache: Path) -> Path:
        """The built folder. Once that is there, this needs no network and writes nothing."""
        folder, work = self.built(cache), self.home(cache) / "unfinished"
        if not folder.exists():
            with self._lock(cache):
                if not folder.exists():
                    (draft := work / folder.name).mkdir(parents=True, exist_ok=True)
                    files = {name: self._download(name, work) for name in self.files}
                    log.info("preparing %s", self.repository)
                    pkgutil.resolve_name(self.builder)(files, draft, not gpus())
                    draft.rename(folder)
                    shutil.rmtree(work)
        return folder

    def remove(self, cache: Path) -> None:
        if self.home(cache).exists():
            with self._lock(cache):
                shutil.rmtree(self.home(cache))

    def _lock(self, cache: Path) -> FileLock:
        return FileLock(f"{self.home(cache)}.lock")

    def _download(self, name: str, folder: Path) -> Path:
        """The hub client's own copy if it has one. Its usual call would start a broken download afresh."""
        from huggingface_hub import hf_hub_url, try_to_load_from_cache
        from huggingface_hub.file_download import http_get

        if isinstance(cached := try_to_load_from_cache(self.repository, name, revision=self.revision), str):
            return Path(cached)
        size, sha256 = self.files[name]
        path, url = folder / sha256, hf_hub_url(self.repository, name, revision=self.revision)
        log.info("downloading %s of %s, %d MB", name, self.repository, size // 10**6)
        with path.open("ab") as file:
            http_get(url, file, resume_size=file.tell(), expected_size=size, displayed_filename=name)
        with path.open("rb") as file:
            is_whole = hashlib.file_digest(file, "sha256").hexdigest() == sha256
        if not is_whole:
            path.unlink()
            raise OSError(f"{name} came damaged; try again")
        return path
