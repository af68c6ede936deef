"""Run a command with its output in a file, and print its seconds and its peak memory in bytes."""

import resource
import subprocess
import sys
import time

with open(sys.argv[1], "wb") as output:
    start = time.perf_counter()
    status = subprocess.run(sys.argv[2:], stdout=output, check=False).returncode
    seconds = time.perf_counter() - start
if status != 0:
    sys.exit(f"{' '.join(sys.argv[2:])} ended with {status}")
unit = 1 if sys.platform == "darwin" else 1024
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)
