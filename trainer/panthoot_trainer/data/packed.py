"""A zip with a manifest in it, such as the review page's download."""

import hashlib
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

import platformdirs

from panthoot_edge.common.errors import PanthootError
from panthoot_edge.common.private import private_folder

MANIFEST = "manifest.csv"


def is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def unpacked_manifest(path: Path) -> Path:
    """It is unpacked once, into the user's cache."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    folder = platformdirs.user_cache_path("panthoot") / "unpacked" / digest
    try:
        with zipfile.ZipFile(path) as archive:
            if MANIFEST not in archive.namelist():
                raise PanthootError(f"{path} has no {MANIFEST}; unpack it, and give the folder")
            if not folder.is_dir():
                _unpack(archive, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise PanthootError(f"{path} cannot be unpacked ({error}); download it again") from None
    return folder / MANIFEST


def _unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    private_folder(folder.parent)
    if (size := sum(member.file_size for member in archive.infolist())) > shutil.disk_usage(folder.parent).free / 2:
        raise PanthootError(f"{archive.filename} unpacks to {size / 1e9:.1f} GB, which is too much for {folder.parent}")
    with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
        archive.extractall(Path(draft, "whole"))
        if not folder.is_dir():
            Path(draft, "whole").rename(folder)
