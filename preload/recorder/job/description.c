#include "recorder/job/description.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "memtrace/containers.h"
#include "memtrace/directives.h"
#include "memtrace/scheduler.h"
#include "memtrace/session.h"
#include "memtrace/units.h"
#include "recorder/job/sbatch.h"
#include "recorder/linux/procfs.h"

#define LARGEST_SCRIPT_BYTES (256 * KIB) /* directives stand at the top; the rest of a longer script is data */
#define MOST_REQUEST_MIB GIB             /* a pebibyte; above it Slurm means "all" or "not set" */

struct ignored {
    struct trace *trace;
    char *first; /* the warning about the first one, or about the first that concerns memory */
    bool concerns_memory;
    unsigned count;
};

enum { MOST_OUTPUT_SEARCHES = 1000 }; /* more than the commands of a prolog */

static uint64_t allowed_cpus(void)
{
    cpu_set_t sets[8];
    return sched_getaffinity(0, sizeof sets, sets) == 0 ? (uint64_t)CPU_COUNT_S(sizeof sets, sets) : 0;
}

/* Slurm sets RLIMIT_RSS to the step's memory on this node. The variables describe the whole job, and may be stale. */
static void read_slurm_request(struct job_record *job, uint64_t node_ram_bytes)
{
    static const char *const names[] = {[REQUEST_PER_NODE] = "SLURM_MEM_PER_NODE",
                                        [REQUEST_PER_CPU] = "SLURM_MEM_PER_CPU",
                                        [REQUEST_PER_GPU] = "SLURM_MEM_PER_GPU"};
    const uint64_t counts[] = {
        [REQUEST_PER_NODE] = 1, [REQUEST_PER_CPU] = job->cpus, [REQUEST_PER_GPU] = max_u64(job->gpus, 1)};
    for (unsigned basis = REQUEST_PER_NODE; basis <= REQUEST_PER_GPU; basis++) {
        uint64_t mebibytes = environment_number(names[basis], 0);
        if (mebibytes && mebibytes < MOST_REQUEST_MIB) {
            job->request_basis = basis;
            job->request_each_bytes = mebibytes * MIB;
            job->request_bytes = mebibytes * MIB * counts[basis];
        }
    }
    struct rlimit step;
    if (getrlimit(RLIMIT_RSS, &step) != 0 || step.rlim_cur >= node_ram_bytes || job->request_basis == REQUEST_PER_GPU)
        return;
    if (!job->request_basis || (job->request_basis == REQUEST_PER_NODE && step.rlim_cur != job->request_bytes)) {
        job->request_basis = REQUEST_STEP;
        job->request_each_bytes = step.rlim_cur;
    }
    job->request_bytes = step.rlim_cur;
}

/* slurmd's copy of the script is an argument of the batch shell, on the batch node only. */
static char *script_of(pid_t pid, const char *ending)
{
    struct file_text arguments;
    file_text_read_process(&arguments, pid, "cmdline");
    char *path = NULL;
    for (const char *at = arguments.text; !path && at < arguments.text + arguments.length; at += strlen(at) + 1)
        path = at[0] == '/' && ends_with(at, ending) ? copy_text(at) : NULL;
    file_text_free(&arguments);
    return path;
}

static char *find_script(void)
{
    char ending[64];
    snprintf(ending, sizeof ending, "/job%05" PRIu64 "/slurm_script", environment_number("SLURM_JOB_ID", 0));
    char *path = script_of((pid_t)environment_number("SLURM_TASK_PID", 0), ending);
    DIR *folder = path ? NULL : opendir("/proc");
    for (struct dirent *entry; !path && folder && (entry = readdir(folder));) {
        struct stat owner;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && fstatat(dirfd(folder), entry->d_name, &owner, 0) == 0 && owner.st_uid == geteuid())
            path = script_of(pid, ending);
    }
    if (folder)
        closedir(folder);
    return path ? path : format_text("/var/spool/slurmd%s", ending);
}

static void write_directive(const struct directive_record *directive, void *context)
{
    struct ignored *ignored = context;
    trace_write(ignored->trace, RECORD_DIRECTIVE, directive);
    if (directive->state == DIRECTIVE_READ)
        return;
    ignored->count++;
    bool concerns_memory = directive_asks_for_memory(directive->correction);
    if (ignored->first && (ignored->concerns_memory || !concerns_memory))
        return;
    free(ignored->first);
    ignored->concerns_memory = concerns_memory;
    ignored->first = directive_complaint(directive, "");
}

static void note_time_limit(const struct directive_record *directive, void *context)
{
    if (directive->state == DIRECTIVE_READ)
        directive_read_time_limit(directive->text, context);
}

/* A new string, empty where there is no script to read. Slurm tells a job its end only from 23.02, but slurmd writes
 * the script as the job starts. */
static char *read_script(struct job_record *job)
{
    char *path = find_script(), *script = allocate_zeroed(LARGEST_SCRIPT_BYTES, 1);
    uint64_t limit_s = 0;
    struct stat file;
    read_file_at(AT_FDCWD, path, script, LARGEST_SCRIPT_BYTES);
    sbatch_scan(script, note_time_limit, &limit_s);
    if (!job->end_unix_s && limit_s && stat(path, &file) == 0)
        job->end_unix_s = (uint64_t)file.st_mtime + limit_s;
    free(path);
    return script;
}

static char *write_directives(struct trace *trace, const char *script)
{
    struct ignored ignored = {.trace = trace};
    sbatch_scan(script, write_directive, &ignored);
    if (ignored.count < 2)
        return ignored.first;
    char *warning = format_text("%s The report lists %u more.", ignored.first, ignored.count - 1);
    free(ignored.first);
    return warning;
}

/* The directory of users may be across the network, so it is asked last. */
static const char *find_user(void)
{
    const struct passwd *entry = *user_name() ? NULL : getpwuid(geteuid());
    return entry ? entry->pw_name : user_name();
}

/* Whom the job is charged to, and where it runs. */
static void read_bookkeeping(struct job_record *job)
{
    static const struct {
        const char *scheduler, *account, *partition, *cluster;
    } variables[] = {
        {"slurm", "SLURM_JOB_ACCOUNT", "SLURM_JOB_PARTITION", "SLURM_CLUSTER_NAME"},
        {"pbs", "PBS_ACCOUNT", "PBS_QUEUE", "PBS_SERVER"},
        {"lsf", "LSB_PROJECT_NAME", "LSB_QUEUE", "LSF_CLUSTER_NAME"},
        {"sge", "SGE_ACCOUNT", "QUEUE", "SGE_CLUSTER_NAME"},
    };
    for (size_t i = 0; i < LENGTH_OF(variables); i++) {
        if (strcmp(job->scheduler, variables[i].scheduler) == 0) {
            job->account = getenv(variables[i].account);
            job->partition = getenv(variables[i].partition);
            job->cluster = getenv(variables[i].cluster);
        }
    }
}

/* A new string; NULL unless the task's stderr is a file. */
static char *find_task_output(void)
{
    char *link = format_text("/proc/%" PRIu64 "/fd/2", environment_number("SLURM_TASK_PID", 0));
    struct stat file;
    char *path = stat(link, &file) == 0 && S_ISREG(file.st_mode) ? realpath(link, NULL) : NULL;
    free(link);
    return path;
}

/* A step's stderr is a pipe, and then sbatch's default is the best guess. */
static char *default_output(const struct job_identity *job)
{
    if (!*job->submit_folder)
        return NULL;
    return *job->array_task ? format_text("%s/slurm-%s_%s.out", job->submit_folder, job->array_job_id, job->array_task)
                            : format_text("%s/slurm-%s.out", job->submit_folder, job->job_id);
}

void job_find_output(struct job_facts *facts, struct trace *trace)
{
    if (!facts->output_searches)
        return;
    char *output = find_task_output();
    facts->output_searches = output ? 0 : facts->output_searches - 1;
    facts->job.output = output;
    if (output)
        trace_write(trace, RECORD_JOB, &facts->job);
    free(output);
}

struct job_facts job_describe(struct trace *trace)
{
    struct job_facts facts = {.ceiling_bytes = read_node_memory("MemTotal")};
    const char *limit = getenv(ENV_LIMIT);
    if (limit && *limit && !parse_size(limit, MIB, &facts.what_if_bytes))
        facts.warning = format_text(ENV_LIMIT "=%s is not a size such as 16G, so it is ignored", limit);
    struct utsname host = {0};
    uname(&host);
    struct header_record header = {
        .start_unix_us = clock_ns(CLOCK_REALTIME) / MICROSECOND_NS - trace_now_us(trace),
        .sample_bytes = environment_sample_bytes(),
        .page_bytes = (uint64_t)getpagesize(),
        .node_ram_bytes = facts.ceiling_bytes,
        .cpus = allowed_cpus(),
        .option_limit_bytes = facts.what_if_bytes,
        .memtrace_version = MEMTRACE_VERSION,
        .host = host.nodename,
        .user = find_user(),
    };
    trace_write(trace, RECORD_HEADER, &header);

    struct job_identity identity = job_identity();
    if (!*identity.scheduler)
        return facts;
    struct job_record job = {
        .restart = strtoull(identity.restart, NULL, 10),
        .nodes = environment_number("SLURM_JOB_NUM_NODES", 0),
        .cpus = environment_number(
            "SLURM_CPUS_ON_NODE",
            environment_number("NCPUS", environment_number("NSLOTS", environment_number("LSB_DJOB_NUMPROC", 0)))),
        .gpus = environment_number("SLURM_GPUS_ON_NODE", 0),
        .end_unix_s = environment_number("SLURM_JOB_END_TIME", 0),
        .scheduler = identity.scheduler,
        .job_id = identity.job_id,
        .job_name = identity.job_name,
        .array_job_id = identity.array_job_id,
        .array_task = identity.array_task,
        .step = identity.step,
        .node = identity.node,
    };
    bool is_slurm = strcmp(identity.scheduler, "slurm") == 0;
    if (is_slurm)
        read_slurm_request(&job, facts.ceiling_bytes);
    char *script = is_slurm ? read_script(&job) : copy_text("");
    char *output = is_slurm ? find_task_output() : NULL;
    facts.output_searches = !output && strcmp(identity.step, "batch") == 0 ? MOST_OUTPUT_SEARCHES : 0;
    output = output || !is_slurm ? output : default_output(&identity);
    job.output = output;
    read_bookkeeping(&job);
    trace_write(trace, RECORD_JOB, &job);
    facts.job = job;
    free(output);
    if (job.request_bytes)
        facts.ceiling_bytes = min_u64(facts.ceiling_bytes, job.request_bytes);

    /* Once for a job is enough: a traced batch script has warned before its steps start. */
    char *warning = write_directives(trace, script);
    free(script);
    bool is_first = strcmp(identity.step, "batch") == 0 || !getenv(ENV_RECORDER);
    if (warning && is_first && environment_number("SLURM_NODEID", 0) == 0 && !facts.warning)
        facts.warning = warning;
    else
        free(warning);
    return facts;
}
