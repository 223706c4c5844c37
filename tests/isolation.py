"""Running a command with no network but loopback, on a Linux that allows it."""

import fcntl
import shutil
import socket
import struct
import subprocess


def apart():
    """The start of such a command, or nothing where it cannot be had. The command calls `raise_loopback`."""
    command = ["unshare", "-rn"]
    return command if shutil.which("unshare") and subprocess.run([*command, "true"]).returncode == 0 else []


def raise_loopback():
    with socket.socket() as any_socket:
        fcntl.ioctl(
            any_socket, 0x8914, struct.pack("16sH14x", b"lo", 0x41)
        )  # Sets its flags to up and running.
