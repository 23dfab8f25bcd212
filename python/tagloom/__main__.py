"""The `tagloom` command."""

import signal
import sys

from tagloom import _native


def main() -> int:
    # Python handles Ctrl-C only between bytecodes, which would be after the native command has ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["tagloom", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
