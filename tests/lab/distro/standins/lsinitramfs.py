"""Stand-in for Debian's lsinitramfs."""

from pathlib import Path

from . import initramfs


def main(argv):
    print(*(name for image in argv for name in initramfs.read(Path(image))), sep="\n")
