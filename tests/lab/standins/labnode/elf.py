"""The driver's libraries as ELF shared objects without code, which ldconfig, the loader and NVIDIA's toolkit accept.

The driver's version follows the ELF data as a line `version=...`, so a truncated library has none.
"""

import struct

# NVML depends on this library, which exists only where the lab runs real programs. lab/real_programs.py has the rest.
NVML_BACKEND = "/run/lab/kernel/nvml/backend.so"

_HEADER, _SEGMENT, _SECTION = "<16sHHIQQQIHHHHHH", "<IIQQQQQQ", "<IIQQQQIIQQ"
_IDENT, _ET_DYN, _EM_X86_64 = b"\x7fELF\x02\x01\x01", 3, 62
_PT_LOAD, _PT_DYNAMIC, _PT_GNU_STACK, _READ_WRITE = 1, 2, 0x6474E551, 6
_DT_NEEDED, _DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_SYMENT, _DT_SONAME = 1, 4, 5, 6, 10, 11, 14
_DT_FLAGS_1, _DF_1_NODELETE = 0x6FFFFFFB, 8
_SHT_STRTAB, _SHT_DYNAMIC = 3, 6
# After the header and three segments come a hash table and a symbol table, both empty, and the strings.
_HASH, _SYMBOLS, _STRINGS = 232, 248, 272


def library(soname, version):
    needed = NVML_BACKEND if soname == "libnvidia-ml.so.1" else ""
    strings = f"\0{soname}\0{needed}\0".encode()
    strings += bytes(-len(strings) % 8)
    # The mock behind it has the same soname and is never unloaded, so it would take this library's place.
    tags = {_DT_NEEDED: len(soname) + 2, _DT_FLAGS_1: _DF_1_NODELETE} if needed else {}
    tags |= {_DT_SONAME: 1, _DT_HASH: _HASH, _DT_STRTAB: _STRINGS, _DT_STRSZ: len(strings)}
    tags |= {_DT_SYMTAB: _SYMBOLS, _DT_SYMENT: 24, 0: 0}
    dynamic = b"".join(struct.pack("<qQ", *entry) for entry in tags.items())
    start, size = _STRINGS + len(strings), len(dynamic)
    end = start + size
    return b"".join(
        [
            struct.pack(_HEADER, _IDENT, _ET_DYN, _EM_X86_64, 1, 0, 64, end, 0, 64, 56, 3, 64, 3, 0),
            struct.pack(_SEGMENT, _PT_LOAD, _READ_WRITE, 0, 0, 0, end, end, 4096),
            struct.pack(_SEGMENT, _PT_DYNAMIC, _READ_WRITE, start, start, start, size, size, 8),
            struct.pack(_SEGMENT, _PT_GNU_STACK, _READ_WRITE, 0, 0, 0, 0, 0, 16),
            struct.pack("<II", 1, 1).ljust(_STRINGS - _HASH, b"\0"),
            strings,
            dynamic,
            bytes(64),
            struct.pack(_SECTION, 0, _SHT_STRTAB, 2, _STRINGS, _STRINGS, len(strings), 0, 0, 1, 0),
            struct.pack(_SECTION, 0, _SHT_DYNAMIC, 3, start, start, size, 1, 0, 8, 16),
            f"\nversion={version}\n".encode(),
        ]
    )


def soname(path):
    """None for a file that is not ELF, or is cut short."""
    data = path.read_bytes()
    if not data.startswith(_IDENT):
        return None
    try:
        header = struct.unpack_from(_HEADER, data)
        sections = [struct.unpack_from(_SECTION, data, header[6] + number * header[11]) for number in range(header[12])]
    except struct.error:
        return None
    _, _, _, _, start, size, strings, *_ = next(section for section in sections if section[1] == _SHT_DYNAMIC)
    offset = dict(struct.iter_unpack("<qQ", data[start : start + size])).get(_DT_SONAME)
    if offset is None:
        return path.name
    begin = sections[strings][4] + offset
    return data[begin : data.index(0, begin)].decode()
