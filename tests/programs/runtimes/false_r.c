/* Has the variables of R, but not its layout. With "garbage" they lead to addresses that cannot be read. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BYTES = 16 << 20, WORDS = 128 };

static uintptr_t words[WORDS];
void *R_GlobalContext = words, *R_NilValue = words, *R_GlobalEnv = words, *R_BaseEnv = words, *R_BaseNamespace = words,
     *R_Srcref = words;
void *volatile held;

__attribute__((noinline)) static void hold(void)
{
    held = malloc(BYTES);
    memset(held, 1, BYTES);
}

int main(int count, char **arguments)
{
    memset(words, count > 1 && strcmp(arguments[1], "garbage") == 0 ? 0x58 : 0, sizeof words);
    hold();
    usleep(300000);
    return 0;
}
