import sys

from hfcore.cli import main

if __name__ == "__main__":
    sys.exit(main())
