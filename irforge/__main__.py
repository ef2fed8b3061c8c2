import sys

from irforge.ui.cli import main

sys.exit(main())
