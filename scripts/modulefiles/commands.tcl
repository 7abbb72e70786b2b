#%Module1.0
# For Lmod and Environment Modules. `make install` copies this file to share/modulefiles/memtrace/VERSION, and again,
# with auto.tcl appended, to share/modulefiles/memtrace/auto.

proc ModulesHelp {} {
    puts stderr "memtrace COMMAND           runs a command and explains its memory, also after an out-of-memory kill"
    puts stderr "memtrace-report TRACE...   prints the full report"
    puts stderr "module load memtrace/auto  traces every later command of a batch script"
}
module-whatis "Explains out-of-memory kills of cluster jobs"

# The installation may have been moved, and a site may link to this file from its own tree. `file normalize` follows
# links in all but a path's last part.
set prefix [file dirname [file normalize $ModulesCurrentModulefile/-]]
foreach folder {file memtrace modulefiles share} {
    set prefix [file dirname $prefix]
}

prepend-path PATH $prefix/bin
# For marks. It comes last, so that it hides nothing of the user's.
append-path PYTHONPATH $prefix/share/memtrace/python
# Without MANPATH, man finds the pages through PATH, and setting it would hide the system's.
if {[info exists env(MANPATH)]} {
    prepend-path MANPATH $prefix/share/man
}
