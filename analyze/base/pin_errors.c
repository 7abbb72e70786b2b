#include "base/pin_errors.h"

enum { OUT_OF_MEMORY = 2, OPERATING_SYSTEM = 304 };

bool pin_error_is_shortage(uint64_t error)
{
    return error == OUT_OF_MEMORY || error == OPERATING_SYSTEM;
}

const char *pin_error_meaning(uint64_t error)
{
    switch (error) {
    case 1:
        return "an invalid argument, which some drivers also say of a block that is too large to pin";
    case OUT_OF_MEMORY:
        return "out of memory, which here means the host's";
    case 3:
    case 4:
    case 201:
        return "the GPU library was not started, had no context or was shutting down";
    case 34:
    case 35:
    case 803:
        return "the GPU driver is missing or does not match the program, so check that the job runs on a GPU node";
    case 100:
    case 101:
        return "no usable GPU was found, so check that the job asked for one";
    case OPERATING_SYSTEM:
        return "the operating system refused to map or lock the pages";
    case 712:
        return "part of that memory was already pinned";
    default:
        return "see the list of error codes of CUDA or HIP";
    }
}
