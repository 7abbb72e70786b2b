/* Gives modules, Python functions, stacks and sites their numbers in the trace, and writes each once.
 * A site is what holds memory: a role, and a stack or a label. */
#pragma once

#include "memtrace/records.h"
#include "recorder/ingest/ring_reader.h"

/* Takes in EVENT_MODULE, EVENT_CODE or EVENT_STACK. */
void sites_define(const union event *event, uint32_t process);

/* The site of a block. A key that was never defined gives one without a stack. */
uint32_t site_for_key(enum site_role role, uint64_t stack_key);

/* `stack` is a frame's number or 0; the strings may be NULL. */
uint32_t site_for(enum site_role role, uint32_t stack, const char *label, const char *symbol);

enum site_role site_role(uint32_t site);
uint32_t site_stack(uint32_t site);

/* Most blocks are gone before any snapshot sees them. They count in their site's totals, and nowhere else. */
void site_count_calls(uint32_t site, double calls, uint64_t size);
void sites_write_totals(void);
