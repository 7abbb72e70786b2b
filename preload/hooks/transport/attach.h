/* Joining the recorder: at the first hook or the constructor, whichever comes first, and again in a child of fork. */
#pragma once

#include "hooks/base/hooks.h"

/* The bounds of the mean gap between samples. They are the same if the user has chosen one. */
extern INTERNAL uint64_t sample_bytes, widest_sample_bytes;

/* Saves asking the kernel for them, which is a noticeable part of a short command's life. */
void attach_note_arguments(char *const arguments[]);

/* Whether this process is being recorded. Attaches on the first call after the C library is ready. */
bool attach_is_recording(void);

/* True once it is certain that this process will not be recorded. */
bool attach_has_given_up(void);

/* In a child of fork: swaps the parent's ring for one of its own. */
void attach_child(uint64_t fork_token);

/* Sends the message with a read-only descriptor of this process's memory, if one can be had, and keeps none. */
void attach_offer_memory(void *message, size_t size);

/* The name of the recorder that this process has joined. */
const char *attach_recorder_name(void);
