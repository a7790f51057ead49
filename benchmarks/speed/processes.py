"""Measuring a whole Python process."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence


def measure(arguments: Sequence[object]) -> tuple[float, float, float]:
    """Seconds on the clock and on the CPU, and the peak memory in MB."""
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(command)}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak
