/* --follow: reports again and again while a recorder writes, and once more in full when the job has ended. */
#pragma once

#include "cli/options.h"

/* Returns the exit status. */
int follow(const struct options *options);
