/* Brings a space up to date with the events about its blocks. */
#pragma once

#include "recorder/ingest/space.h"

/* Takes in an event from EVENT_ALLOCATE to EVENT_INTENT_END. */
void space_apply(struct space *space, const union event *event);
