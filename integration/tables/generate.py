#!/usr/bin/env python3
"""Writes src/isa/generated/opcodes.txt by asking LLVM's disassembler about every opcode of every encoding.

Each opcode is tried with a distinct marker register in each operand field. The answer gives the mnemonic, and the
width of each field from the registers that it names. What an instruction means is not in the table: see
src/isa/meaning.

    integration/tables/generate.py [--check]
"""

import argparse
import re
import struct
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

# The version is pinned: 22 is the first that knows all of gfx950 and spells 16-bit registers on gfx11 and gfx12.
LLVM_MC = "llvm-mc-22"
OUTPUT = Path(__file__).resolve().parents[2] / "src/isa/generated/opcodes.txt"

# A family's letter, its generation, and the processors whose instructions it unites.
FAMILIES = {
    "a": (9, ["gfx900"]),
    "b": (9, ["gfx906"]),
    "c": (9, ["gfx908"]),
    "d": (9, ["gfx90a"]),
    "e": (9, ["gfx942"]),
    "f": (9, ["gfx950"]),
    "g": (10, ["gfx1012", "gfx1013"]),
    "h": (10, ["gfx1030"]),
    "i": (11, ["gfx1100", "gfx1150"]),
    "j": (12, ["gfx1201"]),
    "k": (12, ["gfx1250", "gfx1251"]),
}

# What probing gets wrong: (encoding, opcode, families) to (mnemonic, shape).
CORRECTIONS = {
    # These follow a v_mfma_ld_scale_b32 prefix and share their opcodes with the unscaled forms, so they get spare ones.
    ("vop3p", 128 + 0x2D, "f"): ("v_mfma_scale_f32_16x16x128_f8f6f4", "4,8,8,4"),
    ("vop3p", 128 + 0x2E, "f"): ("v_mfma_scale_f32_32x32x64_f8f6f4", "16,8,8,16"),
    # So do these, after a v_wmma_ld_scale_paired_b32 prefix, or the one for 64 bits.
    ("vop3p", 0xF0, "k"): ("v_wmma_scale_f32_16x16x128_f8f6f4", "8,16,16,8"),
    ("vop3p", 0xF1, "k"): ("v_wmma_scale_f32_32x16x128_f4", "16,16,8,16"),
    ("vop3p", 0xF2, "k"): ("v_wmma_scale16_f32_16x16x128_f8f6f4", "8,16,16,8"),
    ("vop3p", 0xF3, "k"): ("v_wmma_scale16_f32_32x16x128_f4", "16,16,8,16"),
}

MARKERS = (16, 48, 80, 112)
PADDING = 0xBF800000  # s_nop 0: stands in for each dword of a literal, and is harmless if there is none.
SEPARATOR = (0xBF800007, "s_nop 7")

Words = list[int]
Fields = tuple[int, int, int, int]


@dataclass(frozen=True)
class Probe:
    """How to ask about one encoding. `build` takes the opcode and four register fields."""

    encoding: str
    opcodes: range
    build: Callable[[int, Fields], Words]
    # The register fields to try in turn: LLVM rejects some instructions whose unused fields are not zero.
    attempts: tuple[Fields, ...] = ((0, 0, 0, 0),)
    # Where the opcodes go in the table, which keeps all vector ALU encodings in VOP3's numbering.
    offset: int = 0
    has_shape: bool = False
    # Whether the opcode is that of the first half of a dual issue.
    names_first: bool = False


def subsets(*masks: int) -> tuple[Fields, ...]:
    """The markers of the fields that each mask's bits choose."""
    a, b, c, d = MARKERS
    return tuple((a * (m & 1), b * (m >> 1 & 1), c * (m >> 2 & 1), d * (m >> 3 & 1)) for m in masks)


def source(marker: int) -> int:
    """A vector register as a nine-bit source field."""
    return 256 + marker if marker else 0


def sources(f: Fields) -> int:
    return source(f[1]) | source(f[2]) << 9 | source(f[3]) << 18


def scalar_probes(generation: int) -> Iterator[Probe]:
    yield Probe("sop2", range(96), lambda op, _: [2 << 30 | op << 23])
    yield Probe("sopk", range(29), lambda op, _: [0xB << 28 | op << 23 | 1])
    yield Probe("sop1", range(256), lambda op, _: [0x17D << 23 | op << 8])
    yield Probe("sopc", range(128), lambda op, _: [0x17E << 23 | op << 16])
    yield Probe("sopp", range(128), lambda op, _: [0x17F << 23 | op << 16])
    top, shift, count = {9: (0x30, 18, 256), 12: (0x3D, 13, 64)}.get(generation, (0x3D, 18, 256))
    yield Probe("smem", range(count), lambda op, _: [top << 26 | op << shift, 0])


def vector_probes(generation: int) -> Iterator[Probe]:
    gfx9 = generation == 9
    prefixes = subsets(15, 7, 3, 11, 1, 0)
    vop3, vop3p = (0x34 << 26, 0x1A7 << 23) if gfx9 else (0x35 << 26, 0xCC << 24)
    yield Probe(
        "vop3", range(0x380 if gfx9 else 0x400), lambda op, f: [vop3 | op << 16 | f[0], sources(f)], prefixes, 0, True
    )
    yield Probe(
        "vop3", range(256), lambda op, f: [0x3E << 25 | op << 17 | f[2] << 9 | source(f[1])], subsets(6), 0, True
    )
    yield Probe(
        "vop3",
        range(62),
        lambda op, f: [op << 25 | f[0] << 17 | f[2] << 9 | source(f[1])],
        subsets(7, 0),
        0x100,
        True,
    )
    yield Probe(
        "vop3",
        range(128),
        lambda op, f: [0x3F << 25 | f[0] << 17 | op << 9 | source(f[1])],
        subsets(3, 0),
        0x140 if gfx9 else 0x180,
        True,
    )
    for high in (0, 1):

        def packed(op: int, f: Fields, high: int = high) -> Words:
            return [vop3p | op << 16 | high << 14 | f[0], sources(f) | high * 3 << 27]

        yield Probe("vop3p", range(128), packed, subsets(15, 7, 3, 6), 0, True)
    if generation >= 11:
        yield Probe("vopd", range(32), lambda op, _: [0x32 << 26 | 8 << 22 | op << 17, 0])


def gfx1250_probes() -> Iterator[Probe]:
    """What gfx1250 has beyond gfx12's encodings: eight bits of VOP3P opcode, VOPD3, and tensor moves."""
    for high in (0, 1):

        def packed(op: int, f: Fields, high: int = high) -> Words:
            return [0xCC << 24 | op << 16 | high << 14 | f[0], sources(f) | high * 3 << 27]

        yield Probe("vop3p", range(128, 256), packed, subsets(15), 0, True)
    move = 8
    yield Probe("vopd", range(32), lambda op, _: [0xCF << 24 | move << 18 | op << 12, 0, 0])
    # Only the first half can work on doubles.
    yield Probe("vopd", range(32, 64), lambda op, _: [0xCF << 24 | op << 18 | move << 12, 0, 0], names_first=True)
    yield Probe("image", range(256), lambda op, _: [0x34 << 26 | op << 14 | 1 << 22 | 1, 0x7C << 24, 0x7C7C0400])


def memory_probes(generation: int) -> Iterator[Probe]:
    shift = 17 if generation == 9 else 18
    for gds in (0, 1) if generation < 12 else (0,):

        def lds(op: int, f: Fields, gds: int = gds) -> Words:
            return [0x36 << 26 | op << shift | gds << shift - 1, f[1] | f[2] << 8 | f[3] << 16 | f[0] << 24]

        yield Probe("ds", range(256), lds, subsets(15, 7, 14, 3, 6, 5, 1, 2, 4, 0), 0, True)
    for segment, encoding in enumerate(("flat", "scratch", "global")):
        for returns in (0, 1):
            for no_base in (0, 1):

                def flat(
                    op: int, _: Fields, segment: int = segment, returns: int = returns, off: int = no_base
                ) -> Words:
                    base = off * {9: 0x7F, 10: 0x7D}.get(generation, 0x7C)
                    if generation == 12:
                        return [0xEC + segment << 24 | op << 14 | base, returns << 20, 0]
                    flags = segment << 16 | returns << 14 if generation == 11 else segment << 14 | returns << 16
                    return [0x37 << 26 | op << 18 | flags, base << 16]

                yield Probe(encoding, range(128), flat)
    if generation == 12:
        yield Probe("buffer", range(256), lambda op, f: [0x31 << 26 | op << 14, f[0], 0], subsets(1), 0, True)
        for top in (0x34, 0x39):

            def image(op: int, _: Fields, top: int = top) -> Words:
                return [top << 26 | op << 14 | image_flags(op, 22, 4), 0, 0]

            yield Probe("image" if top == 0x34 else "sample", range(256), image)
            yield Probe(
                "image" if top == 0x34 else "sample", range(256), lambda op, f: [image(op, f)[0] | 3 << 22, 0, 0]
            )
        return
    for flags in (0, 1 << 16):

        def buffer(op: int, f: Fields, flags: int = flags) -> Words:
            return [0x38 << 26 | op << 18 | flags, f[0] << 8]

        yield Probe("buffer", range(128 if generation == 9 else 256), buffer, subsets(1, 0), 0, True)

    def typed(op: int, f: Fields) -> Words:
        if generation == 10:
            return [0x3A << 26 | (op & 7) << 16, f[0] << 8 | op >> 3 << 21]
        return [0x3A << 26 | op << 15, f[0] << 8]

    yield Probe("tbuffer", range(16), typed, subsets(1), 0, True)
    for dmask in (0, 3):

        def old_image(op: int, _: Fields, dmask: int = dmask) -> Words:
            opcode = op << 18 | 1 << 7 if generation == 11 else (op & 127) << 18 | op >> 7 | 1 << 12
            return [0x3C << 26 | opcode | image_flags(op, 8, 15) | dmask << 8, 0]

        yield Probe("image", range(128 if generation == 9 else 256), old_image)
        yield Probe(
            "image", range(256 if generation > 9 else 0), lambda op, f: [old_image(op, f)[0] | 15 << 8 | 1 << 15, 0]
        )


def image_flags(op: int, dmask_shift: int, r128_shift: int) -> int:
    """One channel, except for gfx12's ray intersections, which exist only with four and a short descriptor."""
    return 15 << dmask_shift | 1 << r128_shift if dmask_shift == 22 and op in (25, 26, 128, 129) else 1 << dmask_shift


def disassemble(processor: str, wave_size: int, requests: list[Words]) -> list[str | None]:
    """The first instruction of each request, or None if it is not one."""

    def line(words: Words) -> str:
        return "[" + ",".join(map(hex, struct.pack(f"<{len(words)}I", *words))) + "]\n"

    text = "".join(line([*words, PADDING, PADDING]) + line([SEPARATOR[0]]) for words in requests)
    command = [LLVM_MC, "--disassemble", "-triple=amdgcn-amd-amdhsa", f"-mcpu={processor}"]
    command.append(
        f"-mattr=+wavefrontsize{wave_size}" + (",+real-true16" if processor.startswith(("gfx11", "gfx12")) else "")
    )
    result = subprocess.run(command, input=text, text=True, capture_output=True, check=False)
    rejected = {int(number) // 2 for number in re.findall(r"<stdin>:(\d+):2: warning: invalid", result.stderr)}
    answers = result.stdout.split(SEPARATOR[1] + "\n")[:-1]
    if len(answers) != len(requests):
        sys.exit(f"{LLVM_MC} answered {len(answers)} of {len(requests)} probes for {processor}")
    return [None if n in rejected else answer.strip().splitlines()[0] for n, answer in enumerate(answers)]


def shape(text: str) -> str:
    """The dwords that each marker's operand spans, without trailing zeros."""
    widths = dict.fromkeys(MARKERS, 0)
    for single, first, last in re.findall(r"\b[vas](?:(\d+)|\[(\d+):(\d+)\])", text):
        if (start := int(single or first)) in widths:
            widths[start] = 1 if single else int(last) - start + 1
    return re.sub(r"(,0)+$", "", ",".join(map(str, widths.values())))


def survey(processor: str, generation: int, wave_size: int) -> dict[tuple[str, int], tuple[str, str]]:
    """The mnemonic and shape of each (encoding, opcode) of one processor."""
    probes = [*scalar_probes(generation), *vector_probes(generation), *memory_probes(generation)]
    if processor.startswith("gfx125"):
        probes.extend(gfx1250_probes())
    asked = [(p, op, fields) for p in probes for op in p.opcodes for fields in p.attempts]
    answers = disassemble(processor, wave_size, [p.build(op, fields) for p, op, fields in asked])
    found: dict[tuple[str, int], tuple[str, str]] = {}
    for (probe, op, _), text in zip(asked, answers, strict=True):
        if text is None:
            continue
        text = text.split(" :: ")[0 if probe.names_first else -1]
        name = re.sub(r"_e(32|64)$", "", text.split()[0])
        key = (probe.encoding, op + probe.offset)
        if found.setdefault(key, (name, shape(text) if probe.has_shape else "0"))[0] != name:
            sys.exit(f"{processor}: {key} is both {found[key][0]} and {name}")
    return found


def table() -> str:
    rows: dict[tuple[str, str], dict[tuple[str, int], str]] = defaultdict(lambda: defaultdict(str))
    for letter, (generation, processors) in FAMILIES.items():
        found: dict[tuple[str, int], tuple[str, str]] = {}
        for processor in processors:
            found |= survey(processor, generation, 64 if generation == 9 else 32)
        # Matrix instructions spread the same data over twice the lanes in wave64.
        has_both_sizes = generation >= 11 and processors[0] != "gfx1250"
        for key, (name, wide) in survey(processors[0], generation, 64).items() if has_both_sizes else ():
            if key[0] == "vop3p" and wide != found[key][1]:
                found[key] = (name, f"{found[key][1]}/{wide}")
        for key, row in found.items():
            rows[row][key] += letter
    for (encoding, opcode, letters), row in CORRECTIONS.items():
        rows[row][encoding, opcode] = letters
    lines = [
        f"# Written by integration/tables/generate.py from {LLVM_MC}. Do not edit.",
        "# mnemonic, dwords of each register field (wave32/wave64), then encoding:opcode:families",
        "# " + ", ".join(f"{letter} {'+'.join(processors)}" for letter, (_, processors) in FAMILIES.items()),
    ]
    for (name, widths), places in sorted(rows.items()):
        lines.append(" ".join([name, widths, *(f"{e}:{op}:{letters}" for (e, op), letters in sorted(places.items()))]))
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes the decoder's opcode table.")
    parser.add_argument("--check", action="store_true", help="only check that the committed table is current")
    if not parser.parse_args().check:
        OUTPUT.write_text(table())
    elif OUTPUT.read_text() != table():
        sys.exit(f"{OUTPUT} is out of date; run integration/tables/generate.py")


if __name__ == "__main__":
    main()
