"""Drives `profd --helper-read`. See daemon/symbol/helper.h, and notes.c for the encoding."""
import ctypes
import io
import struct
import subprocess
from collections import namedtuple

from .basics import PATIENCE_SECONDS, PROFD
from .binaries import Symbol

# `positions` maps an address to its (function, file, line), innermost first.
Notes = namedtuple("Notes", "facts functions positions")


def _unpack(packed):
    zstd = ctypes.CDLL("libzstd.so.1")
    zstd.ZSTD_getFrameContentSize.restype = zstd.ZSTD_decompress.restype = ctypes.c_size_t
    packed_bytes = ctypes.c_size_t(len(packed))
    size = zstd.ZSTD_getFrameContentSize(packed, packed_bytes)
    plain = ctypes.create_string_buffer(size)
    assert zstd.ZSTD_decompress(plain, ctypes.c_size_t(size), packed, packed_bytes) == size
    return plain.raw


def _decode(plain):
    stream = io.BytesIO(plain)

    def number():
        [byte] = stream.read(1)
        return byte if byte < 0x80 else byte - 0x80 + (number() << 7)

    def by_address():
        address = 0
        for _ in range(number()):
            address += number()
            yield address

    strings = ["", *(b"".join(iter(lambda: stream.read(1), b"\0")).decode()
                     for _ in range(number()))]
    facts = [strings[number()] for _ in range(number())]
    functions = [Symbol(start, number(), strings[number()]) for start in by_address()]
    positions = {address: [(strings[number()], strings[number()], number())
                           for _ in range(number())] for address in by_address()}
    assert not stream.read()
    return Notes(facts, functions, positions)


def read_notes(binary, debug_file, addresses):
    done = subprocess.run(["sh", "-c", 'exec "$0" --helper-read 3<"$1" 4<"$2"', PROFD, binary,
                           debug_file], input=struct.pack(f"{len(addresses)}Q", *sorted(addresses)),
                          stdout=subprocess.PIPE, timeout=PATIENCE_SECONDS, check=True)
    return _decode(_unpack(done.stdout))
