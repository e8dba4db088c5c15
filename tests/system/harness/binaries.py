"""Makes ELF files of the kinds that distributions ship, and checks them with binutils."""
import re
import shutil
from collections import namedtuple
from pathlib import Path

from .basics import SOURCE_DIR, run
from .workloads import FLAGS

WORKLOADS = SOURCE_DIR / "tests/workloads"
NO_BUILD_ID = "-Wl,--build-id=none"

Section = namedtuple("Section", "address offset size flags")
Symbol = namedtuple("Symbol", "address size name")


def readelf(path, *options):
    """Looks at this file alone, and not for its debug file."""
    return run("readelf", "--wide", "--debug-dump=no-follow-links", *options, path,
               env={"DEBUGINFOD_URLS": ""}).stdout


def sections(path):
    rows = re.findall(r"\] (\.\S+) +\S+ +(\w+) (\w+) (\w+) \w+ +([A-Za-z]*)", readelf(path, "-S"))
    return {name: Section(*(int(number, 16) for number in numbers), flags)
            for name, *numbers, flags in rows}


def function_symbols(path):
    """In address order, without version suffixes."""
    rows = re.findall(r": (\w+) +(\w+) I?FUNC .* \d+ ([^@\s]+)", readelf(path, "-s"))
    return sorted({Symbol(int(address, 16), int(size, 0), name) for address, size, name in rows})


def symbol_names(path):
    return {symbol.name for symbol in function_symbols(path)}


def address_of(path, name):
    return next(symbol.address for symbol in function_symbols(path) if symbol.name == name)


def build_id(path):
    found = re.search(r"Build ID: (\w+)", readelf(path, "-n"))
    return found and found[1]


def dwarf_versions(path):
    return set(map(int, re.findall(r"Version: +(\d)", readelf(path, "-wi", "--dwarf-depth=1"))))


def install(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def by_build_id(debug_dir, program):
    identity = build_id(program)
    return Path(debug_dir, ".build-id", identity[:2], f"{identity[2:]}.debug")


def split(source, program, debug_file, link=False):
    """Makes a stripped program and its debug file. With `link`, the one names the other."""
    for path in program, debug_file:
        path.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", source, debug_file)
    run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug_file}"] * link, source, program)
    assert not {".symtab", ".debug_info"} & set(sections(program))
    assert (".gnu_debuglink" in sections(program)) == link
    return program


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def build_cxx(source, folder, *flags, compiler="g++"):
    run(compiler, *FLAGS, *flags, WORKLOADS / f"{source}.cc", "-o", folder / source)
    return folder / source


def build_rust(source, folder, *flags):
    run("/usr/bin/rustc", "-O", "-g", *flags, WORKLOADS / f"{source}.rs", "-o", folder / source)
    return folder / source
