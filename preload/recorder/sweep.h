/* Measures one traced process, as closely as it takes for its holders to add up to its resident size. */
#pragma once

#include "processes.h"

enum sweep_result {
    SWEEP_DONE,       /* process->measured and process->memory are up to date */
    SWEEP_GONE,       /* its address space went away */
    SWEEP_REPLACED,   /* it has exec'd a program that has not said hello */
    SWEEP_UNREADABLE, /* it has made itself undumpable; only its total can be read */
};

enum sweep_result sweep_process(struct process *process);
