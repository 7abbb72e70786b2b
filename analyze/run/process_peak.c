#include "run/process_peak.h"

#include "trace/reader.h"

struct process_peak process_peak_find(const char *path, uint64_t pid)
{
    struct process_peak peak = {0};
    struct reader *reader = reader_open(path, &(const char *){NULL});
    if (!reader)
        return peak;
    uint64_t image = 0, bytes = 0;
    for (const struct record *record; (record = reader_next(reader));) {
        if (record->type == RECORD_PROCESS) {
            struct process_record process;
            record_unpack(record, &process);
            image = process.pid == pid ? process.id : image;
        } else if (record->type == RECORD_USAGE) {
            struct usage_record usage;
            record_unpack(record, &usage);
            bytes = usage.process == image ? usage.anonymous_bytes + usage.shmem_bytes : bytes;
        } else if (record->type == RECORD_SNAPSHOT && bytes > peak.bytes) {
            struct snapshot_record snapshot;
            record_unpack(record, &snapshot);
            peak = (struct process_peak){snapshot.time_us, bytes};
        }
    }
    reader_close(reader);
    return peak;
}
