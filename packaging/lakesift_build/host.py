"""Whether lakesift can be built on this machine."""

import platform
import sys

OLDEST_GLIBC = (2, 28)


def check_platform() -> None:
    """Ends the process with one line if not."""
    system = f"{platform.system()} on {platform.machine()}"
    if system == "Linux on x86_64":
        libc, version = platform.libc_ver()
        if libc == "glibc" and tuple(map(int, version.split(".")[:2])) >= OLDEST_GLIBC:
            return
        system += f" with glibc {version}" if libc == "glibc" else " without glibc"
    sys.exit(f"lakesift needs Linux on x86-64 with glibc 2.28 or later, and this is {system}")
