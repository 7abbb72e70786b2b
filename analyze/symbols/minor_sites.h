/* A trace can have hundreds of thousands of stacks, of which nearly all hold too little to be shown by themselves.
 * Those keep only the frames that decide their row, and the ones that are then alike count as one site. */
#pragma once

#include "trace/catalog.h"
#include "trace/reader.h"

enum { MAJOR_SITES = 4000 }; /* a large Python job has fewer in all */

/* Call it before any stack is resolved. It takes a pass over the trace if there are more sites than that. */
void minor_sites_merge(struct catalog *catalog, struct reader *reader);
