/* The provider for Java. It has no frames to give: it tells the recorder to read the JVM's own counters. */
#include "hooks/runtimes/runtime.h"

static bool recognise(const struct object *object)
{
    if (object_symbol(object, "gHotSpotVMStructs", NULL))
        runtime_send_note(NOTE_JAVA);
    return false;
}

const struct runtime java_runtime = {.recognise = recognise};
