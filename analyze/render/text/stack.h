/* A call stack in a terminal. */
#pragma once

#include "render/terminal.h"
#include "symbols/stacks.h"

/* The user's own frames with their source, innermost first, and at most `most` of them. The rest folds away. */
void render_own_frames(struct terminal *terminal, const struct stack *stack, size_t indent, size_t most);

/* `during` is NULL, or the stack that was running meanwhile, with whose frames this one ends. */
void render_all_frames(struct terminal *terminal, const struct stack *stack, const struct stack *during, size_t indent);
