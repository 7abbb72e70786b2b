/* Call stacks with names. They are interned, and equal ones are one object, also across traces. */
#pragma once

#include "symbols/frame.h"
#include "trace/catalog.h"

struct stack {
    const struct frame *frames; /* innermost first */
    size_t count;
    const struct frame *lead; /* the innermost of the highest rank, unless stack_led_by has chosen another */
    bool is_cut;              /* outer frames are missing */
    uint64_t key;             /* of its content: with addresses as keys, ties would fall differently in each run */
    const struct frame *inner_lead; /* the one that stack_led_by has replaced; or NULL */
};

/* Of the frames at one address, the highest. */
enum frame_rank stack_link_rank(struct catalog *catalog, const struct link *link);

/* Without its rank. */
struct frame stack_interpreted_frame(struct catalog *catalog, const struct link *link);

/* NULL for id 0. */
const struct stack *stack_resolve(struct catalog *catalog, uint64_t id);

/* What a stack of interpreted frames is at, without the cost of keeping it written out. */
struct line {
    uint64_t key; /* equal for stacks with the same lead, the same own callers, and the same function below the lead */
    enum frame_rank rank;
    bool is_in_library; /* it has called into other Python code */
    uint64_t main_key;  /* of the outermost frame, if that is the program's own top level; else 0 */
};

struct line stack_line(struct catalog *catalog, uint64_t id);

/* The innermost `count` frames of one stack, as if another had called them. */
const struct stack *stack_join(const struct stack *inner, size_t count, const struct stack *outer);

/* The same frames, with one further out as the lead. */
const struct stack *stack_led_by(const struct stack *stack, const struct frame *lead);

/* The innermost frame with that frame_key, or NULL. The stack may be NULL. */
const struct frame *stack_find(const struct stack *stack, uint64_t key);

/* Whether it is seen to begin where the C library starts the program. The stack may be NULL. */
bool stack_is_of_first_thread(const struct stack *stack);

void stacks_release(void);
