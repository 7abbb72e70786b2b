/* Measures one traced process, as closely as it takes for its holders to add up to its resident size. */
#pragma once

#include "recorder/ingest/processes.h"

enum scan_result {
    SCAN_DONE,       /* process->measured and process->memory are up to date */
    SCAN_GONE,       /* its address space went away */
    SCAN_REPLACED,   /* it has exec'd a program that has not said hello */
    SCAN_UNREADABLE, /* it has made itself undumpable; only its total can be read */
};

enum scan_result process_scan(struct process *process);
