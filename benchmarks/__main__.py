"""`python -m benchmarks [SECTION ...]` measures, prints, and rewrites docs/performance.md."""

import argparse
import os
import re
from pathlib import Path

import minigrad as mg
from benchmarks.sections import ON_CARD, SECTIONS

parser = argparse.ArgumentParser(description=__doc__)
known = SECTIONS | ON_CARD
parser.add_argument("sections", nargs="*", help=f"of {', '.join(known)}; default: all for the CPU")
names = parser.parse_args().sections or list(SECTIONS)
if unknown := [name for name in names if name not in known]:
    parser.error(f"there is no section {unknown[0]!r}")

os.environ["OMP_NUM_THREADS"] = str(mg.get_num_threads())  # the same for every library
page = Path("docs/performance.md")
for name in names:
    text = known[name]()
    print(f"\n{name}\n{text}", flush=True)
    before, _, after = re.split(
        rf"(?<=<!-- {name} -->\n)(.*?)(?=<!-- end -->)",
        page.read_text("utf-8"),
        maxsplit=1,
        flags=re.DOTALL,
    )
    page.write_text(f"{before}{text}\n{after}", "utf-8")
