/* hold MIB [SECONDS]: fills that much memory, creates the file `ready` if it can, and waits. It reports SIGUSR1. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static volatile char *block;

__attribute__((noipa)) static void fill_block(size_t size)
{
    block = malloc(size);
    for (size_t at = 0; block && at < size; at += 4096)
        block[at] = 1;
}

static void report(int signal)
{
    (void)signal;
    (void)!write(STDOUT_FILENO, "USR1\n", 5);
}

int main(int count, char **arguments)
{
    if (count < 2)
        return 2;
    signal(SIGUSR1, report);
    fill_block(strtoul(arguments[1], NULL, 10) << 20);
    usleep(300000);
    close(open("ready", O_WRONLY | O_CREAT, 0644));
    for (unsigned left = count > 2 ? (unsigned)strtoul(arguments[2], NULL, 10) : 300; left;)
        left = sleep(left);
    return 0;
}
