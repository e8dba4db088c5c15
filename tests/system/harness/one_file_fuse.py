"""A FUSE server with one file, "program". Usage: one_file_fuse.py CONTENTS MOUNT_POINT [stall]

It speaks the kernel's protocol itself, so that a test can stall the mount by stopping it. With
"stall", it stops by itself when the file is closed."""
import ctypes
import errno
import os
import signal
import struct
import sys
from pathlib import Path

LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, FLUSH, INIT, INTERRUPT, BATCH_FORGET = (
    1, 2, 3, 14, 15, 18, 25, 26, 36, 42)
ROOT, FILE = 1, 2


def attributes(node, size):
    mode = 0o40755 if node == ROOT else 0o100755
    return struct.pack("<6Q10I", node, size, 64, 1, 1, 1, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def answer(opcode, node, body, contents):
    """Returns the reply's bytes, or an errno."""
    if opcode == INIT:
        return struct.pack("<4I2HI", 7, 31, 65536, 0, 0, 0, 65536) + bytes(40)
    if opcode == LOOKUP and body.startswith(b"program\0"):
        return struct.pack("<4Q2I", FILE, 0, 1, 1, 0, 0) + attributes(FILE, len(contents))
    if opcode == GETATTR:
        return struct.pack("<Q2I", 1, 0, 0) + attributes(node, len(contents))
    if opcode == OPEN:
        return bytes(16)
    if opcode == READ:
        _, offset, size = struct.unpack_from("<QQI", body)
        return contents[offset:offset + size]
    if opcode in (FLUSH, RELEASE):
        return b""
    return errno.ENOENT if opcode == LOOKUP else errno.ENOSYS


def main():
    contents = Path(sys.argv[1]).read_bytes()
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
    if ctypes.CDLL(None).mount(b"test", os.fsencode(sys.argv[2]), b"fuse", 0, options) != 0:
        sys.exit("cannot mount")
    print("mounted", flush=True)
    while True:
        request = os.read(device, 1 << 20)
        _, opcode, unique, node = struct.unpack_from("<IIQQ", request)
        if opcode in (FORGET, BATCH_FORGET, INTERRUPT):
            continue
        if opcode == FLUSH and "stall" in sys.argv[3:]:
            signal.raise_signal(signal.SIGSTOP)
        reply = answer(opcode, node, request[40:], contents)
        error, data = (reply, b"") if isinstance(reply, int) else (0, reply)
        try:
            os.write(device, struct.pack("<IiQ", 16 + len(data), -error, unique) + data)
        except FileNotFoundError:
            pass  # the caller has been killed


if __name__ == "__main__":
    main()
