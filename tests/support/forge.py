"""Writes traces by hand, from docs/trace-format.md, for what cannot be provoked on a test machine."""

FIELDS = {
    "header": "start_unix_us sample_bytes page_bytes node_ram_bytes cpus option_limit_bytes"
    " | memtrace_version host user",
    "job": "restart nodes cpus gpus end_unix_s request_basis request_each_bytes request_bytes"
    " | scheduler job_id job_name array_job_id array_task step node account partition cluster output",
    "directive": "line state | text correction",
    "limit": "time_us cgroup_version limit_bytes high_bytes kernel_limit_bytes kills_whole_group | cgroup",
    "reading": "time_us own_bytes used_bytes cache_bytes dirty_bytes swap_bytes shmem_bytes kernel_bytes"
    " page_table_bytes socket_bytes throttle_events |",
    "module": "id load_address | path build_id",
    "code": "id process | function file",
    "frame": "id caller language owner position |",
    "site": "id role stack | label symbol",
    "process": "id time_us pid parent replaces flags rank_plus_one sample_bytes | command folder",
    "usage": "process anonymous_bytes shmem_bytes page_table_bytes address_bytes data_bytes peak_rss_bytes"
    " released_bytes cpus sample_bytes |",
    "holding": "process site origin private_bytes shared_bytes requested_bytes blocks orphaned_bytes threads"
    " fill_per_mille |",
    "snapshot": "time_us user_us |",
    "block": "id time_us process site size is_resized |",
    "release": "id time_us |",
    "calls": "process time_us |",
    "totals": "site calls allocated_bytes |",
    "refusal": "time_us process site size error address_bytes address_limit_bytes data_bytes data_limit_bytes"
    " mappings is_thread_stack is_of_huge_pages mapper_site mapper_bytes |",
    "end": "time_us process kind exit_code peak_rss_bytes |",
    "status": "time_us process exit_code signal waited_us |",
    "kill": "time_us kills limit_hit kernel_limit_hit |",
    "signal": "time_us signal sender_pid | sender",
    "note": "time_us process code count | text",
    "symbol": "module position level line | function file",
    "executing": "time_us process thread stack state unchanged_frames |",
    "writer": "time_us process thread stack site faults |",
    "input": "time_us process read_bytes size_bytes basis | path",
    "words": "time_us process is_last size_bytes limit_bytes kind | phrase said",
    "setting": "process | name value",
    "pressure": "time_us span_us major_faults counts_refaults refault_bytes waiting_us user_us |",
    "openmp": "time_us process stack_bytes reports_faults |",
    "early_signal": "time_us pid state signal share lead_us used_bytes limit_bytes left_us |",
    "mark": "time_us pid skipped is_of_shell | text",
    "keeper": "time_us pid id kind containers length since_us added kept_bytes shared_bytes before_bytes"
    " process_bytes | name function",
    "object": "module file_bytes offset |",
    "heap": "time_us process kept_bytes most_bytes | flags",
}
MIB = 1 << 20
TRACED_COMMAND = 3
ROLE_BLOCK, ROLE_SAMPLED, ROLE_POOL, ROLE_MAPPING = 1, 2, 3, 4
NOTE_DYING = 7


def varint(value):
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out) + bytes([value])


def encode(type_number, numbers, strings=()):
    texts = (text.encode(errors="surrogateescape") + b"\0" for text in strings)
    return b"".join(map(varint, [type_number, len(numbers), len(strings), *numbers])) + b"".join(texts)


class Forge:
    """A decompressed trace of one Python process. Sizes are in MiB and times in seconds, except in `record`."""

    def __init__(
        self, limit=256, command="python job.py", job=None, host="node1", start=1_800_000_000, user="", **cgroup
    ):
        self.data = bytearray(b"MEMTRACE\1")
        self.time_us = self.latest_us = 0
        self.sites = {}
        self.record(
            "header", start_unix_us=int(start * 1e6), sample_bytes=512 << 10, page_bytes=4096,
            node_ram_bytes=64 << 30, cpus=4, host=host, user=user,
        )  # fmt: skip
        if job:
            self.record("job", **{"scheduler": "slurm", "job_id": "4711", **job})
        if limit:
            self.record("limit", **{"cgroup_version": 2, "limit_bytes": limit * MIB, "cgroup": "/slurm/job", **cgroup})
        self.has_cgroup = bool(limit)
        self.record("process", id=1, pid=100, flags=TRACED_COMMAND, sample_bytes=512 << 10, command=command)

    def record(self, name, /, **values):
        numbers, strings = (part.split() for part in FIELDS[name].split("|"))
        assert set(values) <= {*numbers, *strings}, values
        self.latest_us = max(self.latest_us, values.setdefault("time_us", self.time_us))
        self.data += encode(
            list(FIELDS).index(name) + 1,
            [values.get(field, 0) for field in numbers],
            [values.get(field, "") for field in strings],
        )
        return self

    def site(self, function, role=ROLE_BLOCK, file="/work/job.py"):
        if function not in self.sites:
            number = self.sites[function] = len(self.sites) + 1
            self.record("code", id=number, process=1, function=function, file=file)
            self.record("frame", id=number, language=1, owner=number, position=10 * number)
            self.record("site", id=number, role=role, stack=number)
        return self.sites[function]

    def snapshot(self, time, holders, extra=0, user=0, **reading):
        """`holders` maps a function to its MiB, or to (resident, requested, blocks). `extra` is used by no holder."""
        self.time_us = int(time * 1e6)
        total = 0
        for function, sizes in holders.items():
            resident, requested, blocks = sizes if isinstance(sizes, tuple) else (sizes, sizes, 1)
            total += int(resident * MIB)
            self.record(
                "holding", process=1, site=self.site(function), origin=1,
                private_bytes=int(resident * MIB), requested_bytes=int(requested * MIB), blocks=blocks,
            )  # fmt: skip
        self.record("usage", process=1, anonymous_bytes=total, peak_rss_bytes=total)
        used = total + int(extra * MIB) if self.has_cgroup else 0
        self.record("reading", own_bytes=total, used_bytes=used, **reading)
        return self.record("snapshot", user_us=int(user * 1e6))

    def executing(self, function, unchanged=0):
        """The main thread is now running that function's line."""
        stack = self.site(function)
        return self.record("executing", process=1, thread=100, stack=stack, state=1, unchanged_frames=int(unchanged))

    def exit(self, code=0, signal=0):
        self.record("status", process=1, exit_code=code, signal=signal)
        return self.record("end", process=1, kind=2 if signal else 1, exit_code=code)

    def kill(self, limit_hit=1, kernel_limit_hit=0):
        self.time_us = max(self.time_us, self.latest_us) + 1000
        self.record("note", process=1, code=NOTE_DYING)
        return self.record("kill", kills=1, limit_hit=limit_hit, kernel_limit_hit=kernel_limit_hit).exit(signal=9)

    def save(self, path):
        path.write_bytes(self.data)
        return path
