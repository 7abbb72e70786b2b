#include "render/text/stack.h"

#include <inttypes.h>

#include "base/intern.h"

enum { MOST_PLACE_COLUMNS = 36, MOST_FUNCTION_COLUMNS = 40, MOST_SHOWN = 16 };

/* In a stack with none of the user's code, frames as telling as the lead stand in for it. */
static bool is_shown(const struct stack *stack, const struct frame *frame)
{
    bool is_own_native_caller = frame->rank == FRAME_RANK_PROGRAM && stack->lead->rank == FRAME_RANK_OWN_NATIVE;
    return frame_is_own(frame) || frame->rank >= stack->lead->rank || is_own_native_caller;
}

void render_own_frames(struct terminal *terminal, const struct stack *stack, size_t indent, size_t most)
{
    const struct frame *shown[MOST_SHOWN];
    bool is_recursive[MOST_SHOWN] = {0};
    size_t count = 0, left_out = 0, place_columns = 0, function_columns = 0;
    for (const struct frame *frame = stack->lead; frame < stack->frames + stack->count; frame++) {
        if (!is_shown(stack, frame))
            continue;
        if (count && !left_out && frame_key(frame) == frame_key(shown[count - 1])) {
            is_recursive[count - 1] |=
                frame->language != FRAME_R || (!frame->is_indirect && !shown[count - 1]->is_indirect);
        } else if (count < min_u64(most, MOST_SHOWN)) {
            shown[count++] = frame;
            place_columns = max_u64(place_columns, terminal_columns(frame_place(frame)));
            function_columns = max_u64(function_columns, frame->function ? terminal_columns(frame->function) : 0);
        } else {
            left_out++;
        }
    }
    place_columns = min_u64(place_columns, MOST_PLACE_COLUMNS);
    function_columns = min_u64(function_columns, MOST_FUNCTION_COLUMNS);
    for (size_t i = 0; i < count; i++) {
        const char *source = source_text(&shown[i]->source),
                   *tail = is_recursive[i] ? intern_format("(recursive)%s%s", source ? "  " : "", source ? source : "")
                                           : source;
        enum style style = i ? STYLE_PLAIN : STYLE_BOLD;
        terminal_move_to(terminal, indent);
        terminal_print(terminal, style, "%s", terminal_shorten(frame_place(shown[i]), place_columns));
        if (shown[i]->function) {
            terminal_move_to(terminal, indent + place_columns + 2);
            terminal_print(terminal, style, "%s", terminal_shorten(shown[i]->function, function_columns));
        }
        if (tail) {
            terminal_move_to(terminal, indent + place_columns + function_columns + 6);
            terminal_print(
                terminal, i ? STYLE_DIM : STYLE_PLAIN, "%s",
                terminal_shorten(tail, max_u64(excess(terminal->width, terminal->column), LEAST_TEXT_COLUMNS)));
        }
        terminal_end_line(terminal);
    }
    if (left_out && most > 1) {
        terminal_move_to(terminal, indent);
        terminal_print(terminal, STYLE_DIM, "and %zu more; --full-stacks shows all", left_out);
        terminal_end_line(terminal);
    }
}

void render_all_frames(struct terminal *terminal, const struct stack *stack, const struct stack *during, size_t indent)
{
    for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        const char *place =
            frame->file && frame->line ? intern_format("%s:%" PRIu64, frame->file, frame->line) : frame_place(frame);
        if (during && frame == stack->frames + stack->count - during->count)
            terminal_paragraph(terminal, STYLE_DIM, indent, "(it grew while these frames were running)");
        terminal_move_to(terminal, indent);
        terminal_print(terminal,
                       frame == stack->lead  ? STYLE_BOLD
                       : frame_is_own(frame) ? STYLE_PLAIN
                                             : STYLE_DIM,
                       "%s%s%s%s", frame->function ? frame->function : "", frame->function ? "  " : "", place,
                       frame->is_inlined ? " (inlined)" : "");
        terminal_end_line(terminal);
    }
    if (stack->is_cut)
        terminal_paragraph(terminal, STYLE_DIM, indent, "(outer frames were not recorded)");
}
