import sys

from hfviewer.app import main

if __name__ == "__main__":
    sys.exit(main())
