"""The recipe for Spack 1.0 and later. docs/install.md says how to use it."""

# Only Spack's own Python can import these.
# mypy: disable-error-code="import-not-found, misc"
from pathlib import Path

from spack.package import depends_on, license, requires, version
from spack_repo.builtin.build_systems.makefile import MakefilePackage


class Memtrace(MakefilePackage):
    """Explains out-of-memory kills of cluster jobs, down to the line of code."""

    url = (Path.cwd() / "memtrace-0.1.0.tar.gz").as_uri()
    manual_download = True

    license("MIT")

    version("0.1.0")

    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("cxx", type="build")  # for its demangler
    depends_on("elfutils")
    depends_on("libunwind")
    depends_on("libyaml")
    depends_on("zstd@1.4:")

    @property
    def install_targets(self) -> "list[str]":
        return ["install", f"PREFIX={self.prefix}"]
