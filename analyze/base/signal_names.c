#include "base/signal_names.h"

#include "base/intern.h"
#include "memtrace/signals.h"

const char *signal_name(uint64_t number)
{
    return intern_text(format_signal(number).text);
}
