"""usage: python -m cinter.onnxruntime (SCRIPT | -m MODULE | -c CODE) [ARGUMENTS]

Runs a program, and the Pythons that it starts, with cinter in the place of onnxruntime.
"""

import os
import sys
from pathlib import Path


def main() -> None:
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        print(__doc__, end="")
        sys.exit(0 if sys.argv[1:] else 2)
    folders = [str(Path(__file__).with_name("_shim")), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])


if __name__ == "__main__":
    main()
