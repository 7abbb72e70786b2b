/* Function names as their authors would write them. */
#pragma once

/* An interned name for a C, C++, Rust or Fortran symbol: demangled, and without its return type, template arguments,
 * parameters and the compiler's suffixes. */
const char *demangle(const char *symbol);
