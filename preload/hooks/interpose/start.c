/* What the library does when it is loaded. Whatever may allocate or take the C library's locks waits until then. */
#include "hooks/elf/dynamic.h"
#include "hooks/elf/next.h"
#include "hooks/gpu/weak_references.h"
#include "hooks/interpose/apptainer.h"
#include "hooks/interpose/operators.h"
#include "hooks/interpose/process.h"
#include "hooks/interpose/threads.h"
#include "hooks/runtimes/table.h"
#include "hooks/transport/attach.h"
#include "hooks/transport/environment.h"

/* Some exports would change what the job finds when it looks a name up. This edits them for all lookups to come. */
static void edit_exports(const struct object *ours)
{
    struct dynamic_tables tables = dynamic_tables_of(ours->map);
    const ElfW(Phdr) *segment = object_segment_at(ours, PT_LOAD, (uintptr_t)tables.symbols);
    if (!tables.gnu_hash || !segment)
        return;
    /* Linkers differ in whether the table can be written, in what shares its pages, and in what follows it. */
    ElfW(Sym) *end = tables.symbols + dynamic_count_symbols(&tables);
    char *start = (char *)tables.symbols - (uintptr_t)tables.symbols % (uintptr_t)getpagesize();
    int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    bool is_protected = !(protection & PROT_WRITE);
    if (is_protected && mprotect(start, (size_t)((char *)end - start), protection | PROT_WRITE) != 0)
        return;
    gpu_make_exports_indirect(ours, &tables);
    threads_withdraw_if_undefined(&tables);
    operators_withdraw_unless_needed(&tables);
    if (is_protected)
        mprotect(start, (size_t)((char *)end - start), protection);
}

/* glibc calls a constructor as it calls main. Under another C library, the three are whatever was in the registers. */
__attribute__((constructor)) static void start(int count, char **arguments, char **variables)
{
    int saved_errno = errno;
    struct object ours;
    next_resolve();
    if (objects_describe_us(&ours)) {
        gpu_unbind_weak_references(&ours);
        edit_exports(&ours);
    }
    bool has_arguments = variables == environ && count > 0 &&
                         (uintptr_t)arguments + ((size_t)count + 1) * sizeof *arguments == (uintptr_t)variables;
    if (has_arguments)
        attach_note_arguments(arguments);
    bool is_recording = attach_is_recording();
    if (has_arguments)
        apptainer_restart(arguments, is_recording);
    environment_settle(is_recording);
    if (is_recording && has_arguments)
        RUNTIMES_CALL(start, arguments);
    if (is_recording)
        process_install_handlers();
    errno = saved_errno;
}

/* AddressSanitizer refuses to start behind a preloaded library unless it is told that this is meant. */
EXPORT const char *asan_default_options(void) __asm__("__asan_default_options");

const char *asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
