import sys

from genfix.cli import main

sys.exit(main())
