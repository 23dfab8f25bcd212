"""The `tagloom` command."""

import signal
import sys

from tagloom import _native


def main() -> int:
    # Python's handler would act only once the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["tagloom", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
