"""Calls are caught on every route, and nothing else about looking up or calling a function changes."""

import sys

import pytest

from support.cuda import about, assert_counted_once, link_to, pinned, runtime_folder
from support.paths import LIBRARY
from support.runs import run


@pytest.mark.parametrize("flags", [("-Wl,-z,now",), ("-Wl,-z,norelro,--hash-style=sysv",)])
def test_probes_get_the_same_answers(trace, build, stand_ins, flags):
    plugin = build("gpu/probes.c", "-DPLUGIN", "-shared", "-fPIC", output="plugin.so")
    command = [build("gpu/probes.c", "-fPIC", *flags), plugin, stand_ins("libcuda.so.1")]
    plain = run(*command)
    assert plain.returncode == 0 and "plugin beside a global driver: weak 1 0 0 0" in plain.stdout
    assert "default only_in_plugin: found" in plain.stdout
    assert trace(*command).stdout == plain.stdout
    switched_off = run(*command, env={"LD_PRELOAD": LIBRARY, "MEMTRACE_DISABLE": 1})
    assert (switched_off.stdout, switched_off.stderr) == (plain.stdout, "")


def test_a_library_finds_the_driver_that_it_depends_on(trace, build, stand_ins):
    driver = stand_ins("libcuda.so.1")
    plugin = build("gpu/probes.c", "-DPLUGIN", "-shared", "-fPIC", "-Wl,--no-as-needed", *link_to(driver))
    command = [build("gpu/probes.c", "-fPIC", "-Wl,-z,now"), plugin, driver]
    plain = run(*command).stdout
    assert "plugin: weak 1 0 0 0\n  default cuMemHostAlloc: found" in plain
    assert trace(*command).stdout == plain


def test_another_tools_dlsym_still_works(trace, build, client):
    other = build("gpu/interposer.c", "-shared", "-fPIC")
    job = trace(client("static"), "pin_batch:32", env={"LD_PRELOAD": other, "STAND_IN_LOOKUP": "dlsym"})
    assert job.stdout == f"the other tool saw {32 << 20} bytes\n"
    assert pinned(job.report, "pin_batch") == about(32)


def test_a_sanitizer_starts(trace, build, stand_ins):
    flags = ("-O0", "-fsanitize=address", "-DUSE_HIP", *link_to(stand_ins("libamdhip64.so.6")))
    job = trace(build("gpu/client.c", *flags), "pin_batch:32", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert job.status == 0 and pinned(job.report, "pin_batch") == about(32)


@pytest.mark.parametrize("route", ["static", "shared", "driver", "hip"])
def test_errors_pass_through(steps, client, route):
    plain = run(client(route), "pin_batch:64", env={"STAND_IN_ERROR": 999})
    job = steps("pin_batch:64", route, error=999)
    assert job.stdout == plain.stdout and plain.stdout.startswith("error 999, errno ")


def test_python_and_a_runtime_in_a_local_scope(trace, tmp_path, extension, stand_ins):
    script = tmp_path / "train.py"
    script.write_text(f"""import ctypes
def through_extension():
    ctypes.CDLL("{extension}").pin_buffer(48 << 20)
def through_ctypes():
    runtime = ctypes.CDLL("{stand_ins("libcudart.so.13")}")
    runtime.cudaMallocHost(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(300 << 20))
through_extension()
through_ctypes()
""")
    job = trace(sys.executable, script, limit=128)
    assert pinned(job.report, "train.py:3") == about(48) == pinned(job.report, "pin_buffer")
    assert job.report.crossed("train.py:6") and job.report.crossed("kind=pinned")
    assert_counted_once(job)


@pytest.mark.parametrize("first_scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
def test_each_library_keeps_its_own_release_of_a_runtime(trace, build, first_scope):
    extensions = []
    for name in ("libamdhip64.so.5", "libamdhip64.so.7"):
        runtime = build("gpu/hip.c", "-O0", "-shared", "-fPIC", f"-Wl,--default-symver,-soname,{name}", output=name)
        extensions.append(build("gpu/extension.c", "-DUSE_HIP", "-shared", "-fPIC", *link_to(runtime)))
    code = f"""import ctypes, sys
for library in [ctypes.CDLL(sys.argv[1], ctypes.{first_scope}), ctypes.CDLL(sys.argv[2])]:
    library.pin_buffer.restype = ctypes.c_void_p
    print(library.hipHostFree(ctypes.c_void_p(library.pin_buffer(4096))), bool(library.pin_buffer(16 << 20)))
"""
    job = trace(sys.executable, "-c", code, *extensions)
    assert job.stdout == "0 True\n0 True\n" and pinned(job.report) == about(32)


@pytest.fixture(params=["static", "shared"])
def real_runtime(request, build):
    folder = runtime_folder()
    flags = {"static": ("-lcudart_static", "-ldl", "-lrt"), "shared": ("-lcudart", f"-Wl,-rpath,{folder}")}
    return build("gpu/real_runtime.c", f"-L{folder}", *flags[request.param])


def test_the_real_runtime_gives_its_own_errors(trace, real_runtime):
    plain = run(real_runtime)
    job = trace(real_runtime)
    assert (job.status, job.stdout) == (0, plain.stdout) and len(plain.stdout.split()) == 5


def test_the_real_runtime_is_given_our_wrappers(trace, real_runtime, stand_ins):
    driver = stand_ins("libcuda.so.1")
    plain = run(real_runtime, driver)
    job = trace(real_runtime, driver, env={"STAND_IN_BACKING": "raw-private"})
    assert (job.status, job.stdout) == (0, plain.stdout) and "0" not in plain.stdout.split()
    assert pinned(job.report, "main") == about(48)


def test_a_library_that_patches_code_is_given_the_real_functions(trace, build, stand_ins):
    flags = ("-shared", "-fPIC", "-Wl,--no-as-needed", *link_to(stand_ins("libcuda.so.1")))
    patcher = build("gpu/patcher.c", *flags, output="libucm_cuda.so")
    job = trace(sys.executable, "-c", f"import ctypes; ctypes.CDLL('{patcher}').print_libraries()")
    assert job.stdout.split() == ["libc.so.6", "libcuda.so.1"]
