"""Stand-ins for the GPU libraries, and a client built for each way of reaching them."""

from functools import cache

import pytest

from support.cuda import link_to
from support.paths import PROGRAMS


@pytest.fixture(scope="session")
def stand_ins(build):
    """The libraries by name. Like the real ones, they bind their own names to their own code."""

    @cache
    def library(name):
        source = {"libcuda.so.1": "driver.c", "libcudart.so.13": "runtime.c", "libamdhip64.so.6": "hip.c"}[name]
        flags = link_to(library("libcuda.so.1"))[1:] if source == "runtime.c" else ()
        return build(f"gpu/{source}", "-O0", "-shared", "-fPIC", f"-Wl,-Bsymbolic,-soname,{name}", *flags, output=name)

    return library


@pytest.fixture(scope="session")
def client(build, stand_ins):
    """client(ROUTE) is the path of tests/programs/gpu/client.c, built for that route."""

    def build_for(route):
        if route == "static":
            flags = (build("gpu/runtime.c", "-O0", "-c", output="runtime.o"), link_to(stand_ins("libcuda.so.1"))[1])
        else:
            name = {"shared": "libcudart.so.13", "driver": "libcuda.so.1", "hip": "libamdhip64.so.6"}[route]
            flags = (f"-DUSE_{route.upper()}", *link_to(stand_ins(name)))
        return build("gpu/client.c", "-O0", *flags)

    return build_for


@pytest.fixture
def steps(trace, client):
    """steps("pin_batch:64 ...", route=..., backing=...) runs the client under a limit of 192 MiB, and gives a Job."""

    def run_steps(words, route="static", backing="shared", limit=192, flags=(), **settings):
        env = {f"STAND_IN_{name.upper()}": value for name, value in (settings | {"backing": backing}).items()}
        return trace(client(route), *words.split(), limit=limit, flags=flags, env=env)

    return run_steps


@pytest.fixture(scope="session")
def extension(build, stand_ins):
    """A library that is linked to the stand-in runtime."""
    return build("gpu/extension.c", "-shared", "-fPIC", *link_to(stand_ins("libcudart.so.13")), output="extension.so")


@pytest.fixture(scope="session")
def stand_in_torch(extension):
    """The variables with which Python imports a stand-in for PyTorch."""
    return {"PYTHONPATH": PROGRAMS / "gpu/site-packages", "STAND_IN_EXTENSION": extension, "PYTHONDONTWRITEBYTECODE": 1}
