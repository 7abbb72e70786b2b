/* What was left of a runtime's heap each time that it had collected all of its garbage. */
#pragma once

#include "trace/facts.h"

/* The last such record of that pid up to this time, or NULL. */
const struct heap_record *survivors_until(const struct facts *facts, uint64_t pid, uint64_t time_us);

/* The first after this time, or NULL. */
const struct heap_record *survivors_after(const struct facts *facts, uint64_t pid, uint64_t time_us);

/* The last collections up to this time that each left more than the one before. */
struct survivors_rise {
    uint64_t from_us, collections;
};

struct survivors_rise survivors_last_rise(const struct facts *facts, uint64_t pid, uint64_t time_us);
