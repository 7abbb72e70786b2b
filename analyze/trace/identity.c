#include "trace/identity.h"

#include "base/intern.h"
#include "trace/facts.h"

bool identity_read(const char *path, struct identity *identity, const char **error)
{
    struct reader *reader = reader_open(path, error);
    if (!reader)
        return false;
    bool is_read = header_read(reader, path, &identity->header, error);
    const struct record *record = is_read ? reader_next(reader) : NULL;
    record_keep(record && record->type == RECORD_JOB ? record : &(const struct record){.type = RECORD_JOB},
                &identity->job);
    reader_close(reader);
    return is_read;
}

const char *job_id_of(const struct job_record *job)
{
    return *job->array_task && *job->array_job_id ? intern_format("%s_%s", job->array_job_id, job->array_task)
                                                  : job->job_id;
}

/* PBS writes 4711[3].server. */
static const char *number_of(const struct job_record *job)
{
    const char *id = *job->array_job_id ? job->array_job_id : job->job_id;
    return strcmp(job->scheduler, "pbs") == 0 ? intern_span(id, strcspn(id, "[.")) : id;
}

/* Clusters that share a file system hand out the same ids. */
uint64_t array_key(const struct header_record *header, const struct job_record *job)
{
    uint64_t key = hash_text(hash_text(hash_text(0, job->scheduler), job->cluster), header->user);
    return *job->job_id ? hash_text(key, number_of(job)) | 1 : 0;
}

uint64_t job_key(const struct header_record *header, const struct job_record *job)
{
    return *job->job_id ? hash_text(array_key(header, job), job->array_task) | 1 : 0;
}

bool job_is_called(const struct job_record *job, const char *id)
{
    const char *names[] = {job->job_id, number_of(job), intern_format("%s_%s", number_of(job), job->array_task),
                           intern_format("%s[%s]", number_of(job), job->array_task)};
    for (size_t i = 0; *job->job_id && i < LENGTH_OF(names); i++) {
        const char *rest = starts_with(id, names[i]) ? id + strlen(names[i]) : NULL;
        if (rest && (!*rest || (*rest == '.' && *job->step && strcmp(rest + 1, job->step) == 0)))
            return true;
    }
    return false;
}
