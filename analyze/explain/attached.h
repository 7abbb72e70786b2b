/* What a report must say of a trace that --attach made: what it rests on, and what could not be seen. */
#pragma once

#include "explain/report.h"

void attached_add_notes(struct report *report);
