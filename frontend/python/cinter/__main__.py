"""The `cinter` command."""

import signal
import sys

from . import _core


def main() -> None:
    # Python's own handler would wait for the command to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_core.main(["cinter", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
