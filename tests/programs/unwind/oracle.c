/* probe() allocates a block that memtrace records, and prints the same stack as libunwind sees it. */
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void probe(void);

/* One line of FILE+ADDRESS, from the caller outwards. An address lies within the call, or is the interrupted one. */
void probe(void)
{
    void *volatile block = malloc(1 << 20);
    free(block);
    unw_context_t context;
    unw_cursor_t cursor;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    while (unw_step(&cursor) > 0) {
        unw_word_t address;
        unw_get_reg(&cursor, UNW_REG_IP, &address);
        address -= unw_is_signal_frame(&cursor) <= 0;
        Dl_info info;
        struct link_map *map;
        if (dladdr1((void *)address, &info, (void **)&map, RTLD_DL_LINKMAP))
            printf("%s+%lx ", basename(info.dli_fname), address - map->l_addr);
        else
            printf("+0 ");
    }
    printf("\n");
}
