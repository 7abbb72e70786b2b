#include "hooks/track/marks.h"

#include "hooks/transport/attach.h"
#include "hooks/transport/channel.h"

#define CUT "..."

enum { BURST = 1000 }; /* of one kind: all the rounds of most jobs, however fast they come */

static _Atomic uint64_t paid_ns[MARK_KINDS] SET_ASIDE;

/* Returns its length. A longer text is cut between two characters. */
static size_t copy_mark(char out[MARK_TEXT_BYTES], const char *text, size_t size)
{
    bool is_cut = size >= MARK_TEXT_BYTES;
    size = is_cut ? MARK_TEXT_BYTES - sizeof CUT : size;
    for (size_t least = excess(size, 3); is_cut && size > least && (text[size] & 0xc0) == 0x80;)
        size--;
    for (size_t i = 0; i < size; i++)
        out[i] = (char)(text[i] ? text[i] : ' ');
    return (size_t)(stpcpy(out + size, is_cut ? CUT : "") - out);
}

bool marks_note(const char *text, size_t size, bool is_of_parent)
{
    struct ring *ring = attach_is_recording() ? channel_ring() : NULL;
    if (!ring || !text)
        return ring;
    int saved_errno = errno;
    struct mark_event mark;
    mark.time_ns = now_ns();
    mark.serial = ++ring->mark_count;
    mark.is_of_parent = is_of_parent;
    size_t length = copy_mark(mark.text, text, size), bytes = offsetof(struct mark_event, text) + length + 1;
    mark.head = mark_check(&mark, length);
    memcpy(&ring->latest_marks[mark.serial % MARK_SLOTS], &mark, bytes);
    if (allowance_take(&paid_ns[mark_kind(mark.text) % MARK_KINDS], mark.time_ns, MARK_INTERVAL_NS, BURST))
        channel_send(EVENT_MARK, 0, &mark, bytes, NULL, 0);
    errno = saved_errno;
    return true;
}
