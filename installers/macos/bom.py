"""Prints a folder's bill of materials, the index of files that Apple's Installer keeps as a receipt.

The format is a heap of numbered blocks, big-endian, with five named roots. Only folders and plain
files are written, in a single leaf of the tree.
"""

import struct
import subprocess
import sys
from collections import deque
from pathlib import Path

HEADER_SIZE = 512
PAGE_SIZE = 4096
FILE, FOLDER = 1, 2


def words(*numbers: int) -> bytes:
    return struct.pack(f">{len(numbers)}I", *numbers)


class Heap:
    def __init__(self) -> None:
        self.blocks: list[bytes] = []

    def put(self, block: bytes) -> int:
        """Returns the block's number. Zero means no block, so numbers start at one."""
        self.blocks.append(block)
        return len(self.blocks)

    def put_tree(self, pairs: list[tuple[int, int]], page_size: int = PAGE_SIZE) -> int:
        is_leaf, next_leaf, previous_leaf = 1, 0, 0
        page = struct.pack(">HH", is_leaf, len(pairs)) + words(next_leaf, previous_leaf)
        page += b"".join(words(*pair) for pair in pairs)
        if len(page) > page_size:
            sys.exit(f"error: {len(pairs)} files do not fit in one page of a bill of materials")
        leaf = self.put(page.ljust(page_size, b"\0"))
        return self.put(b"tree" + words(1, leaf, page_size, len(pairs)) + b"\0")

    def store(self, roots: dict[str, int]) -> bytes:
        names = words(len(roots))
        for name, block in roots.items():
            names += words(block) + bytes([len(name)]) + name.encode()
        table, offset = words(len(self.blocks) + 1, 0, 0), HEADER_SIZE + len(names)
        for contents in self.blocks:
            table += words(offset, len(contents))
            offset += len(contents)
        empty_free_list = bytes(20)
        table += empty_free_list
        header = b"BOMStore" + words(1, len(self.blocks), offset, len(table), HEADER_SIZE, len(names))
        return header.ljust(HEADER_SIZE, b"\0") + names + b"".join(self.blocks) + table


def attributes(path: Path) -> bytes:
    about = path.stat()
    kind, size, checksum = FOLDER, 0, 0
    if path.is_file():
        kind, size = FILE, about.st_size
        checksum = int(subprocess.check_output(["cksum", path]).split()[0])
    architecture, owner, group, link_length = 3, 0, 0, 0
    return (
        struct.pack(">BBHH", kind, 1, architecture, about.st_mode)
        + words(owner, group, int(about.st_mtime), size)
        + b"\1"
        + words(checksum, link_length)
    )


def bill_of_materials(root: Path) -> bytes:
    heap = Heap()
    pairs: list[tuple[int, int]] = []
    # The keys must rise by parent, then by name, which is the order of a breadth-first walk.
    waiting = deque([(0, ".", root)])
    while waiting:
        parent, name, path = waiting.popleft()
        number = len(pairs) + 1
        value = heap.put(words(number, heap.put(attributes(path))))
        pairs.append((value, heap.put(words(parent) + name.encode() + b"\0")))
        if path.is_dir():
            waiting.extend((number, child.name, child) for child in sorted(path.iterdir()))
    return heap.store(
        {
            "BomInfo": heap.put(words(1, len(pairs) + 1, 1, 0, 0, 0, 0)),
            "Paths": heap.put_tree(pairs),
            "HLIndex": heap.put_tree([]),
            "VIndex": heap.put(words(1, heap.put_tree([], page_size=128), 0) + b"\0"),
            "Size64": heap.put_tree([]),
        }
    )


if __name__ == "__main__":
    sys.stdout.buffer.write(bill_of_materials(Path(sys.argv[1])))
