"""A small disk that a test may fill."""

import contextlib
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

DISK_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Disk:
    path: Path

    def fill(self, leaving: int = 0) -> None:
        size = shutil.disk_usage(self.path).free - leaving if leaving else DISK_BYTES
        with (self.path / "filler").open("ab", buffering=0) as filler, contextlib.suppress(OSError):
            filler.write(bytes(size))

    def free(self) -> None:
        (self.path / "filler").unlink()


@contextlib.contextmanager
def mounted_disk(path: Path):
    """Skips the test where it may not mount one."""
    path.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", path], capture_output=True
    ).returncode:
        pytest.skip("cannot mount a tmpfs here")
    try:
        yield Disk(path)
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)
