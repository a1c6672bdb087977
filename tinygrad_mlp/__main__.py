import sys

from tinygrad_mlp.cli import main

if __name__ == "__main__":
    sys.exit(main())
