"""`python -m hillfold`."""

import sys

from hillfold.cli import main

if __name__ == "__main__":
    sys.exit(main())
