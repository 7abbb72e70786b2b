#include "cli/follow.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/intern.h"
#include "cli/answer.h"
#include "cli/inputs.h"
#include "memtrace/text.h"
#include "memtrace/units.h"
#include "render/headline.h"

#define START_WAIT_NS (3 * SECOND_NS) /* for a job that was started a moment ago */
#define CHECK_NS (200 * MILLISECOND_NS)
#define MOST_KEPT_BYTES (64 * MIB)
#define CLEAR_SCREEN "\033[H\033[2J"

/* A login node is shared, so reading a long trace takes at most a tenth of a CPU. A log grows ever more slowly. */
enum { RESTS_PER_READ = 9, LOG_SLOWING = 10, MOST_LOG_PAUSE_S = 60 };

static bool is_screen(void)
{
    const char *type = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(type && strcmp(type, "dumb") == 0);
}

/* As many lines as fit, so that the verdict does not scroll away. */
static void redraw(const struct options *options, const struct job *job)
{
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    char *text = NULL;
    size_t size = 0;
    struct terminal terminal = terminal_open(stdout);
    if (!(terminal.out = open_memstream(&text, &size)))
        return;
    render_text(&terminal, job, options->text);
    fclose(terminal.out);
    const char *end = text;
    for (size_t lines = window.ws_row > 1 ? window.ws_row - 1U : SIZE_MAX; lines && strchr(end, '\n'); lines--)
        end = strchr(end, '\n') + 1;
    printf(CLEAR_SCREEN "%.*s", (int)(end - text), text);
    free(text);
}

static void log_line(const struct job *job)
{
    const struct report *report = job->domains.items->report;
    const struct holder *largest = report->shown.rows.count ? report->shown.rows.items : NULL;
    struct headline headline = job_headline(job);
    struct terminal terminal = terminal_open(stdout);
    terminal_print(&terminal, STYLE_PLAIN, "%s  %s%s", headline.title, headline.sentence,
                   largest ? intern_format(" The largest holder is %s (%s).", holder_label(largest),
                                           format_size(largest->resident_bytes).text)
                           : "");
    terminal_end_line(&terminal);
}

static int show(const struct options *options, const struct job *job, bool is_last, bool is_first)
{
    if (options->action != ACTION_TEXT || is_last) {
        if (options->action == ACTION_TEXT && !is_first)
            fputs(is_screen() ? CLEAR_SCREEN : "\n", stdout);
        return answer_render(options, job);
    }
    if (is_screen())
        redraw(options, job);
    else
        log_line(job);
    return 0;
}

enum trace_state { TRACE_IS_UNREADABLE, TRACE_IS_FINISHED, TRACE_IS_GROWING };

static enum trace_state state_of(const path_list *paths)
{
    enum trace_state state = TRACE_IS_UNREADABLE;
    FOR_EACH (path, paths) {
        if (strcmp(*path, "-") == 0 || (access(*path, F_OK) == 0 && !is_plain_file(*path)))
            return TRACE_IS_FINISHED; /* a pipe can be read only once */
        struct reader *reader = reader_open(*path, &(const char *){NULL});
        if (!reader)
            continue;
        state = reader_is_growing(reader) ? TRACE_IS_GROWING : TRACE_IS_FINISHED;
        reader_close(reader);
        if (state == TRACE_IS_GROWING)
            break;
    }
    return state;
}

/* Ends early when a recorder whose lock was seen has left. False if nobody reads the output any more. */
static bool rest(const path_list *paths, uint64_t pause_ns, bool was_locked)
{
    for (uint64_t end_ns = now_ns() + pause_ns;
         now_ns() < end_ns && (!was_locked || state_of(paths) == TRACE_IS_GROWING);)
        if (poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, CHECK_NS / MILLISECOND_NS) > 0)
            return false;
    return true;
}

static const char *await_traces(struct inputs *inputs, path_list *paths, uint64_t patience_ns)
{
    for (uint64_t end_ns = now_ns() + patience_ns;; usleep(CHECK_NS / MICROSECOND_NS)) {
        paths->count = 0;
        const char *error = inputs_find(inputs, paths);
        if (now_ns() >= end_ns || (!error && state_of(paths) != TRACE_IS_UNREADABLE))
            return error;
    }
}

/* Folders are listed again each time, as other nodes and steps may start. The newest job is chosen only once. */
int follow(const struct options *options)
{
    uint64_t first_ns = now_ns();
    struct inputs inputs = options->inputs;
    path_list paths = {0};
    int status = 0;
    for (bool is_first = true, is_last = false; !is_last; is_first = false) {
        const char *error = await_traces(&inputs, &paths, is_first ? START_WAIT_NS : 0);
        if (error) {
            complain(PROGRAM, "%s", error);
            status = EXIT_UNREADABLE;
            break;
        }
        uint64_t start_ns = now_ns(), start_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        struct job job;
        bool was_locked = state_of(&paths) == TRACE_IS_GROWING;
        status = answer_read(options, &paths, &job);
        is_last = !was_locked && !is_any_growing(&job);
        if (!status)
            status = show(options, &job, is_last, is_first);
        job_free(&job);
        uint64_t cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ns;
        bool is_log = options->action != ACTION_HTML && !is_screen();
        uint64_t least_ns =
            clamp_u64(is_log ? (start_ns - first_ns) / LOG_SLOWING : 0, SECOND_NS, MOST_LOG_PAUSE_S * SECOND_NS);
        is_last = is_last || status || fflush(stdout) != 0 ||
                  !rest(&paths, max_u64(least_ns, cpu_ns * RESTS_PER_READ), was_locked);
        if (intern_total_bytes() > MOST_KEPT_BYTES) /* until then, names need not be looked up again */
            reports_release();
    }
    vector_free(&paths);
    return status;
}
