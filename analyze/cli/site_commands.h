/* --summary and --prune, which are about all the jobs below some folders. They return an exit status. */
#pragma once

#include "cli/options.h"

int summarise(const struct options *options);
int prune(const struct options *options);
