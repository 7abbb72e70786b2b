#include "trace/remote_writer.h"

#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/utsname.h>

enum { GPFS = 0x47504653, LUSTRE = 0x0bd00bd0, BEEGFS = 0x19830326 };

/* A recorder writes at least about twice a minute, and nodes' clocks differ a little. */
enum { USUAL_SILENCE_S = 60 };

bool trace_is_fresh(const struct facts *facts, time_t silence_s)
{
    bool has_live_process = !facts->processes.count;
    FOR_EACH (process, &facts->processes)
        has_live_process |= process_is_of_job(process) && !process->has_ended;
    struct stat file;
    return has_live_process && stat(facts->path, &file) == 0 && time(NULL) - file.st_mtime < silence_s;
}

bool trace_is_of_this_host(const struct facts *facts)
{
    struct utsname here = {0};
    uname(&here);
    size_t length = strcspn(here.nodename, ".");
    return strcspn(facts->header.host, ".") == length && strncmp(here.nodename, facts->header.host, length) == 0;
}

/* A copy of an old trace has a new modification time, so its last record must be recent too. */
bool trace_grows_elsewhere(const struct facts *facts)
{
    uint64_t last_unix_s = (facts->header.start_unix_us + facts->end.time_us) / SECOND_US;
    struct statfs system;
    return distance(last_unix_s, (uint64_t)time(NULL)) < USUAL_SILENCE_S && !trace_is_of_this_host(facts) &&
           trace_is_fresh(facts, USUAL_SILENCE_S) && statfs(facts->path, &system) == 0 &&
           (system.f_type == GPFS || system.f_type == LUSTRE || system.f_type == BEEGFS);
}
