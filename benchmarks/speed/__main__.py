"""Prints the tables of docs/performance.md, and draws its plot. Run it with `make bench`, on an idle Linux machine."""

import argparse
from pathlib import Path

from speed.bulk import collections, command_line, indexing
from speed.footprint import matchers, memory
from speed.latency import latency
from speed.recall import recall
from speed.rig import Rig

PARTS = {part.__name__: part for part in (latency, recall, indexing, memory, matchers, collections, command_line)}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("tasks", type=Path, help="the folder of tasks, as for `make quality`")
parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}")
parser.add_argument("--real", type=int, default=10_000, help="how many images to extract")
parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000, 100_000, 1_000_000])
arguments = parser.parse_args()
rig = Rig(arguments.tasks, arguments.real, arguments.sizes)
for name in arguments.parts or PARTS:
    PARTS[name](rig)
