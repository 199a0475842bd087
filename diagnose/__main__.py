import sys

from diagnose.cli.main import main

sys.exit(main())
