#include "recorder/activity/remote_memory.h"

#include <unistd.h>

#include "recorder/linux/pagemap.h"

void remote_memory_begin(struct remote_memory *memory, struct remote_source source)
{
    memory->source = source;
    memset(memory->resident_pages, 0, sizeof memory->resident_pages);
    remote_memory_refresh(memory);
}

void remote_memory_refresh(void *memory)
{
    struct remote_memory *remote = memory;
    memset(remote->block_addresses, 0, sizeof remote->block_addresses);
}

static bool is_safe_to_read(struct remote_memory *memory, uint64_t address)
{
    uint64_t page = address / (uint64_t)getpagesize(), *known = &memory->resident_pages[page % REMOTE_PAGES];
    if (*known == page || (address >= memory->source.module_start && address < memory->source.module_end))
        return true;
    if (!pagemap_is_resident(memory->source.pagemap_fd, address))
        return false;
    *known = page;
    return true;
}

static const unsigned char *block_at(struct remote_memory *memory, uint64_t address)
{
    size_t slot = address / REMOTE_BLOCK_BYTES % REMOTE_BLOCKS;
    if (memory->block_addresses[slot] != address) {
        memory->block_addresses[slot] = 0;
        memory->reads++;
        if (now_ns() > memory->source.deadline_ns || !is_safe_to_read(memory, address) ||
            pread(memory->source.memory_fd, memory->blocks[slot], REMOTE_BLOCK_BYTES, (off_t)address) !=
                REMOTE_BLOCK_BYTES)
            return NULL;
        memory->block_addresses[slot] = address;
    }
    return memory->blocks[slot];
}

const void *remote_memory_read(void *memory, uintptr_t address, size_t size)
{
    struct remote_memory *remote = memory;
    if (size > LARGEST_READ_BYTES || address < (uintptr_t)getpagesize() || address > INT64_MAX - LARGEST_READ_BYTES)
        return NULL;
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (address + done) % REMOTE_BLOCK_BYTES;
        const unsigned char *block = block_at(remote, address + done - offset);
        if (!block)
            return NULL;
        part = min_u64(size - done, REMOTE_BLOCK_BYTES - offset);
        memcpy(remote->result + done, block + offset, part);
    }
    return remote->result;
}
