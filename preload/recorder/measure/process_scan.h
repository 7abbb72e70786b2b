/* Measures one traced process, as closely as it takes for its holders to add up to its resident size. */
#pragma once

#include "recorder/measure/shared_memory.h"

enum scan_result {
    SCAN_DONE,       /* process->measured and process->memory are up to date */
    SCAN_GONE,       /* its address space went away */
    SCAN_REPLACED,   /* it has exec'd a program that has not said hello */
    SCAN_UNREADABLE, /* it has made itself undumpable; only its total can be read */
};

/* `list` is room to work in, kept from one scan to the next. */
enum scan_result process_scan(struct processes *processes, struct shared_memory *shared, struct region_list *list,
                              struct process *process);
