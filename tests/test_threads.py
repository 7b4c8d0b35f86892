"""Linear algebra runs in one thread, in every kind of process."""

import os
import subprocess
import sys

import pytest

THREADS = "import numpy, threadpoolctl; print(max([1, *(p['num_threads'] for p in threadpoolctl.threadpool_info())]))"


@pytest.mark.parametrize("module", ["proxy.server.child", "proxy.server.http_server", "workers.runtime.worker"])
def test_numpy_starts_no_threads(module):
    env = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    printed = subprocess.check_output([sys.executable, "-c", f"import {module}; {THREADS}"], env=env, text=True)
    assert printed.strip() == "1"
