import sys

from pinguard.cli.main import main

sys.exit(main())
