"""Inputs from which the fuzzers start, by target."""

import random
import struct

from support.forge import FIELDS, MIB, Forge, encode
from support.paths import PROGRAMS, ROOT
from support.records import MAGIC, decode, plain_bytes, zstd

FIXTURE = ROOT / "tests/fixtures/c-kill.zst"
SLURM_JOB = {"request_basis": 1, "request_each_bytes": 256 * MIB, "request_bytes": 256 * MIB, "cpus": 2, "step": "0"}


def short_real_trace():
    """The fixture, decompressed, less the middle of its measurements. Its C library is renamed, as opening is slow."""
    measurements = {list(FIELDS).index(name) + 1 for name in ("reading", "usage", "holding", "snapshot")}
    records = list(decode(plain_bytes(FIXTURE).replace(b"/libc.so", b"/libx.so")))
    middle = range(50, len(records) - 40)
    return MAGIC + b"".join(
        encode(*each) for n, each in enumerate(records) if n not in middle or each[0] not in measurements
    )


def leak():
    forge = Forge(job=SLURM_JOB, command="java -Xmx2g Job")
    forge.record("directive", line=3, state=1, text="# SBATCH --mem=1G", correction="#SBATCH --mem=1G")
    for step in range(1, 13):
        forge.snapshot(step, {"load": 20, "leak": (step * 19, step * 19, step * 100)}, cache_bytes=5 * MIB)
    return forge.kill()


def marked_leak():
    forge = Forge().record("note", code=17, count=10**6)
    for step in range(1, 9):
        forge.record("mark", pid=100, skipped=step % 2, text=f"epoch {step}/20").record("mark", pid=100, text="test")
        forge.snapshot(step, {"leak": (step * 30, step * 30, step * 100)})
        sizes = {"kept_bytes": 30 * MIB, "before_bytes": (step - 1) * 30 * MIB, "process_bytes": step * 30 * MIB}
        forge.record("keeper", pid=100, kind=1, length=step, since_us=(step - 1) * 10**6, added=1, name="a", **sizes)
    return forge.record("early_signal", pid=100, state=1, signal=10, share=850_000).exit(85)


def workers():
    forge = Forge(job=SLURM_JOB).snapshot(0.1, {"load": 60})
    for image in range(2, 6):
        forge.record("process", id=image, pid=100 + image, parent=1, flags=9, sample_bytes=MIB, command="python job.py")
        forge.record("holding", process=image, site=1, origin=1, private_bytes=45 * MIB, shared_bytes=15 * MIB)
        forge.record("usage", process=image, anonymous_bytes=60 * MIB, cpus=2)
        forge.snapshot(image, {"load": 60}, extra=45 * (image - 1))
    return forge.record("note", process=5, code=7).record("kill", kills=1, limit_hit=1).exit(1)


def every_role():
    forge = Forge(limit=None, job=SLURM_JOB)
    for role in range(1, 14):
        forge.site(f"role{role}", role)
    forge.snapshot(1, {f"role{role}": 5 * role for role in range(1, 14)}, kernel_bytes=9 * MIB)
    forge.record("block", id=1, process=1, site=1, size=90 * MIB).record("release", id=1)
    return forge.record("totals", site=1, calls=9, allocated_bytes=MIB).record("signal", signal=15).exit(signal=15)


def refusal():
    forge = Forge().snapshot(1, {"load": 100})
    sizes = {"size": 900 * MIB, "address_bytes": 200 * MIB, "address_limit_bytes": 512 * MIB}
    return forge.record("refusal", process=1, site=1, error=12, **sizes).snapshot(1.1, {"load": 100}).exit(1)


def sudden_end():
    forge = Forge(high_bytes=250 * MIB).snapshot(1, {"load": 100}).snapshot(2, {"load": 100, "sort": (90, 400, 1)})
    return forge.record("note", process=1, code=1, count=3)


def traces():
    forged = [bytes(make().data) for make in (leak, workers, every_role, refusal, sudden_end, marked_leak)]
    return [*forged, zstd(forged[0]), short_real_trace()]


def rings():
    return [random.Random(seed).randbytes(600) for seed in range(16)]


def cgroups():
    return [
        b"0::/slurm/job_1/step_0\n30 24 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n",
        b"5:cpu,memory:/a b/c\n0::/\n31 24 0:27 /a\\040b /sys/fs/cgroup/memory rw shared:9 - cgroup cgroup rw,memory\n",
        b"268435456\ntotal_rss 1000\ntotal_active_file 2\ntotal_inactive_file 3\ntotal_dirty 4\ntotal_shmem 5\n",
        b"max\nanon 1000\nkernel 20\nslab_reclaimable 10\nactive_file 2\nfile_dirty 4\nshmem 5\nsock 6\npagetables 7\n",
    ]


def scripts():
    return [
        b"#!/bin/bash\n#SBATCH --mem=4G # all\n# SBATCH -c 4\r\n #sbatch -p x\n##SBATCH -t 1\nsrun a\n#SBATCH -N 2\n",
        b"#!/bin/sh\ncat <<-'END' >b.sh\n#SBATCH --mem=1\n\tEND\necho $((1 << 2)) <<< x\n#SBATCH \xe2\x80\x93mem 2\n",
    ]


def texts():
    words = ["1.5GiB", "1:05:30", "250ms", "it's\0a\033[31m\u202eb", "__solver_MOD_grow.constprop.0"]
    words += ["_ZNSt6vectorIdSaIdEE17_M_default_appendEm", "_ZN4core3ptr13drop_in_place17h0123456789abcdefE"]
    return [word.encode() for word in words]


def pythons():
    """For each version, one thread with one frame, in the words of fuzz_python.c. The rest point to the start."""
    seeds = []
    for minor in range(6, 16):
        state, c_frame, frame, code, text = 16, 48, 64, 96, 140
        words = dict.fromkeys(range(160), 0x8000) | {9: 2 * 8 + 1 if minor >= 13 else 0x8000 | state, state + 1: 1}
        words[1 if minor != 11 else 2] = 0x8000 | state
        current = state + (3 if minor <= 10 else 7 if minor <= 12 else 9)
        caller, owner = (3, 4) if minor <= 10 else (6, 4) if minor == 11 else (1, 0)
        words[current] = 0x8000 | (c_frame if minor in (11, 12) else frame)
        words |= dict.fromkeys((c_frame, c_frame + 1), 0x8000 | frame) | {
            frame + caller: 1,
            frame + owner: 0x8000 | code,
        }
        words[frame + 7] = 0x8000 | (code + 32)
        words |= dict.fromkeys(range(code + 21, code + 25), 1)
        words |= dict.fromkeys(range(code + 12, code + 18), 0x8000 | text) | {
            text + 2: 2 * 9 + 1,
            text + 4: 2 * 0x64 + 1,
        }
        seeds.append(bytes([minor, 0]) + b"".join(words[index].to_bytes(2, "little") for index in sorted(words)))
    return seeds


def runtimes():
    def entry(name, kind, value):
        name = name.encode() + b"\0"
        return struct.pack("<IIIc3xI", 20 + len(name) + len(value), 20, 0, kind, 20 + len(name)) + name + value

    numbers = ["sun.rt.vmInitDoneTime", "sun.gc.generation.1.maxCapacity", "sun.gc.collector.1.invocations"]
    entries = [entry("java.rt.vmArgs", b"B", b"-Xmx1g\0"), *(entry(name, b"J", bytes([1] * 8)) for name in numbers)]
    counters = b"\xca\xfe\xc0\xc0\1\2\0\1" + struct.pack("<16xII", 32, len(entries)) + b"".join(entries)
    return [counters, (PROGRAMS / "runtimes/stacks.R").read_bytes(), b"x |> f(r'-(a)-', 1e-3) %in% \\(y) `a b`\nf()"]


SEEDS = {
    "python": pythons,
    "trace": traces,
    "ring": rings,
    "cgroup": cgroups,
    "sbatch": scripts,
    "text": texts,
    "runtimes": runtimes,
}
