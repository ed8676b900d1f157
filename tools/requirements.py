"""Print what an extra of the installed minigrad needs: `python tools/requirements.py test`."""

import re
import sys
from importlib.metadata import requires

for requirement in requires("minigrad") or []:
    if re.search(rf"""extra == ["']{sys.argv[1]}["']""", requirement):
        print(requirement.partition(";")[0])
