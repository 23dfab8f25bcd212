"""Runs tagloom and its peers, and measures them."""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
TAGLOOM = os.environ.get("TAGLOOM", str(HERE.parent / "target/release/tagloom"))

# A benchmark would otherwise read the vectors that an earlier one had left.
os.environ.setdefault("TAGLOOM_CACHE_MB", "0")


@dataclass
class Outcome:
    """What a finished process returned, printed and used."""

    code: int
    out: str
    err: str
    seconds: float
    megabytes: float

    def json(self) -> Any:
        return json.loads(self.out)


def run(*command: object, one_core: bool = False, cap_megabytes: int = 0, check: bool = True) -> Outcome:
    """Runs a command to its end. Its time and peak memory are those of the whole process."""

    def confine() -> None:
        if one_core:
            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        if cap_megabytes:
            resource.setrlimit(resource.RLIMIT_AS, (cap_megabytes << 20,) * 2)

    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err, preexec_fn=confine)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        outcome = Outcome(child.returncode, out.read(), err.read(), seconds, usage.ru_maxrss / 1024)
    if check and outcome.code:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{outcome.err}")
    return outcome


def hide_all_but_avx2(folder: Path) -> None:
    """Hides AVX-512, VNNI and AMX from every process that is run. It needs Linux on x86, and `cc`."""
    library = folder / "avx2_only.so"
    run("cc", "-O2", "-shared", "-fPIC", HERE / "avx2_only.c", "-o", library)
    os.environ["LD_PRELOAD"] = str(library)
    # The C library has chosen its own routines before that one is loaded.
    os.environ["GLIBC_TUNABLES"] = "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-AVX512CD"


def peer(script: str, *arguments: object) -> Outcome:
    return run(sys.executable, HERE / "peers" / script, *arguments, one_core=True)


def row(*cells: object) -> None:
    """Prints a row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def slashed(scores: Iterable[float]) -> str:
    return " / ".join(f"{score:.1f}" for score in scores)


def means(rows: Iterable[Sequence[float]]) -> list[float]:
    return [sum(column) / len(column) for column in zip(*rows, strict=True)]
