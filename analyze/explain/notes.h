/* What limits a report: damage, missing binaries, interpreters that cannot be read. */
#pragma once

#include "explain/report.h"

void notes_collect(struct report *report, const struct catalog *catalog);
