/* How pinned memory travels from the hooks to the report.
 *
 * A call that pins a new block sends EVENT_INTENT, then whatever the driver maps or allocates on that thread (marked
 * BLOCK_PINNED, with the call's stack), then EVENT_INTENT_END, and EVENT_PIN if it worked.
 *
 * A call that releases one can wait seconds for the GPU first. So EVENT_UNPIN comes after the call, with the time at
 * which the call began, and leaves alone a block that has been pinned at the address since.
 */
#pragma once

#include "memtrace/ring.h"

/* Further flags of EVENT_PIN, from the top of enum event_flag downwards. */
enum pin_flag {
    PIN_IN_PLACE = 1 << 15, /* the program's own memory, registered. Sent before the call, which may fill it */
    PIN_VIEW = 1 << 14,     /* a mapping of a block that was sent with BLOCK_NO_ADDRESS */
    PIN_MANAGED = 1 << 13,  /* in host memory only as far as it is mapped */
    PIN_BLOCK = 1 << 12,    /* set by the recorder, to tell the block itself from what it was cut from */
};

/* The symbols of sites with ROLE_PINNED whose bytes were not measured in one process. */
#define PIN_SITE_SHARED "shared"   /* pages that several processes map */
#define PIN_SITE_DRIVER "driver"   /* pages that may be charged to the job or not */
#define PIN_SITE_MANAGED "managed" /* more than the process maps may be on the host, charged as kernel memory */
