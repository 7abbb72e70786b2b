/* Where in an installation of Python a file is. */
#pragma once

/* The part of a path below site-packages, or NULL. */
const char *below_packages(const char *path);

/* The part of a path below site-packages or Python's own library, such as "numpy/lib/npyio.py"; or NULL. */
const char *python_module_path(const char *path);
