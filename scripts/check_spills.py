#!/usr/bin/env python3
"""check_spills.py LIBRARY: fails if a GEMM microkernel's inner loop in an x86-64 or Arm64 build accesses the stack."""

import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

MICROKERNEL_SYMBOL = re.compile(r"kernels::(\w+)::run_gemm_microkernel<.*?(\w+Traits(?:<\d+>)?), (\d+), (\d+)>")
FUNCTION = re.compile(r"^[0-9a-f]+ <(.*)>:\n((?:.+\n)+)", re.MULTILINE)
INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t(\S+)[ \t]*([^</\n]*)", re.MULTILINE)


@dataclass
class Instruction:
    address: int
    name: str
    operands: str


@dataclass
class Architecture:
    objdump: str
    branch_mnemonic: str  # This and the next two fields are regular expressions.
    multiply_mnemonic: str
    stack_operand: str
    # The full-size fp32 and int8 microkernels must exist, so that the check cannot pass by matching no symbols.
    expected_microkernels: list[str]


# Keyed by the ELF machine name.
ARCHITECTURES = {
    "AArch64": Architecture(
        objdump="aarch64-linux-gnu-objdump",
        branch_mnemonic=r"b|b\.\w+|[ct]bn?z",
        multiply_mnemonic="fmla|smlal|sdot",
        stack_operand=r"\b(sp|x29)\b",
        expected_microkernels=[
            "baseline F32GemmTraits<1> 6x4",
            "baseline Int8GemmTraits<2> 6x4",
            "dotprod Int8GemmTraits<1> 6x4",
        ],
    ),
    "Advanced Micro Devices X86-64": Architecture(
        objdump="objdump",
        branch_mnemonic=r"j\w+",
        multiply_mnemonic=r"mulps|vfmadd\d+ps|v?pmaddwd|vpdp\w+|vdpbf16ps",
        stack_operand="%rsp",
        expected_microkernels=[
            "baseline F32GemmTraits<1> 6x2",
            "baseline Int8GemmTraits<2> 6x2",
            "avx2 F32GemmTraits<1> 6x2",
            "avx2 Int8GemmTraits<2> 6x2",
            "avx512 F32GemmTraits<1> 6x4",
            "avx512 Int8GemmTraits<2> 6x4",
            "avx512_vnni Int8GemmTraits<1> 6x4",
            "avx512_vnni Int8GemmTraits<2> 6x4",
        ],
    ),
}


def detect_architecture(library: str) -> Architecture:
    headers = subprocess.check_output(["readelf", "--file-header", library], text=True)
    for machine, architecture in ARCHITECTURES.items():
        if machine in headers:
            return architecture
    sys.exit(f"{library}: expected object files for one of {list(ARCHITECTURES)}")


def find_microkernels(library: str, architecture: Architecture) -> Iterator[tuple[str, list[Instruction]]]:
    """Yields the name and code of each microkernel function. Compiler-generated clones have the same name."""
    command = [architecture.objdump, "--disassemble", "--demangle", "--no-show-raw-insn", library]
    for symbol, text in FUNCTION.findall(subprocess.check_output(command, text=True)):
        if match := MICROKERNEL_SYMBOL.search(symbol):
            code = [
                Instruction(int(address, 16), name, operands.strip())
                for address, name, operands in INSTRUCTION.findall(text)
            ]
            yield "{} {} {}x{}".format(*match.groups()), code


def find_inner_loops(code: list[Instruction], architecture: Architecture) -> Iterator[list[Instruction]]:
    """Yields each single-basic-block loop that contains a multiply instruction."""
    branches = [instruction for instruction in code if re.fullmatch(architecture.branch_mnemonic, instruction.name)]
    for branch in branches:
        if branch.operands.startswith("*"):  # An x86 indirect jump.
            continue
        start = int(branch.operands.split()[-1], 16)
        if any(start <= other.address < branch.address for other in branches):
            continue
        body = [instruction for instruction in code if start <= instruction.address <= branch.address]
        if any(re.fullmatch(architecture.multiply_mnemonic, instruction.name) for instruction in body):
            yield body


def find_spills(loop: list[Instruction], code: list[Instruction], architecture: Architecture) -> list[Instruction]:
    """Returns the instructions of `loop` that access the stack. `code` is the whole function."""
    stack_operand = architecture.stack_operand
    # On x86, %rbp is a general-purpose register unless the function sets up a frame pointer.
    if any(instruction.operands == "%rsp,%rbp" for instruction in code):
        stack_operand += "|%rbp"
    # An x86 `cmp` may read the loop's bound from the stack: one load that no multiply waits for.
    accesses = [instruction for instruction in loop if re.search(stack_operand, instruction.operands)]
    return [] if [instruction.name for instruction in accesses] == ["cmp"] else accesses


def main(library: str) -> int:
    architecture = detect_architecture(library)
    loops: dict[str, list[list[Instruction]]] = defaultdict(list)
    errors = []
    for name, code in find_microkernels(library, architecture):
        function_loops = list(find_inner_loops(code, architecture))
        loops[name] += function_loops
        errors += [
            f"{name}: spill at {spill.address:x}: {spill.name} {spill.operands}"
            for loop in function_loops
            for spill in find_spills(loop, code, architecture)
        ]
    errors += [f"{name}: no inner loop found" for name in loops if not loops[name]]
    for name in architecture.expected_microkernels:
        if name not in loops:
            errors.append(f"{name}: microkernel not found")
        elif loops[name]:
            counts = Counter(instruction.name for instruction in max(loops[name], key=len))
            print(f"{name}:", ", ".join(f"{count} {mnemonic}" for mnemonic, count in counts.most_common()))
    print("\n".join(errors) or f"No spills in the inner loops of {len(loops)} microkernels.")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
