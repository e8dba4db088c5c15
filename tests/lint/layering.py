"""Checks that each folder of the daemon includes only what it may use, as docs/architecture.md
lays out, and that the client includes only what it links."""

import re
import sys
from pathlib import Path

EVERYWHERE = ["base", "protocol"]
USES = {
    "config": [],
    "profile": [],
    "object": [],
    "capture": [],
    "process": ["object"],
    "unwind": ["process", "object"],
    "store": ["profile"],
    "symbol": ["object", "store", "profile"],
    "record": ["capture", "process", "unwind", "symbol", "store", "profile"],
    "fleet": ["symbol", "store", "profile"],
    "query": ["record", "fleet", "symbol", "store", "profile"],
    "report": ["query", "symbol", "profile"],
    "control": ["config", "query", "record", "store"],
    "serve": ["report", "control", "query"],
}
READ_CONFIG = {"config", "control"}


def reach(folder):
    return {folder}.union(*(reach(used) for used in USES[folder]))


def allowed(path):
    if path.parts[0] == "client" or path.parts[1] == "protocol":
        return set(EVERYWHERE)
    if path.parts[1] == "base":
        return {"base"}
    if len(path.parts) == 2:
        return {*EVERYWHERE, *USES}
    folder = path.parts[1]
    return {*EVERYWHERE, *reach(folder)} - (set() if folder in READ_CONFIG else {"config"})


def violations(top):
    for source in sorted([*top.glob("daemon/**/*.[ch]"), *top.glob("client/*.[ch]")]):
        path = source.relative_to(top)
        for number, line in enumerate(source.read_text().splitlines(), 1):
            included = re.match(r'\s*#\s*include\s+"([^"/]+)/', line)
            if included and included[1] not in allowed(path):
                yield f"{path}:{number}: may not use {included[1]}/"


if __name__ == "__main__":
    found = list(violations(Path(__file__).resolve().parents[2]))
    print("\n".join(found) or "layering: ok")
    sys.exit(bool(found))
