/* embed LIBPYTHON CODE: loads Python long after it started, as R's reticulate and Julia's PyCall do. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *volatile kept;

static __attribute__((noinline)) int run_python(void *library, const char *code)
{
    ((void (*)(void))dlsym(library, "Py_Initialize"))();
    int status = ((int (*)(const char *, void *))dlsym(library, "PyRun_SimpleStringFlags"))(code, NULL);
    ((void (*)(void))dlsym(library, "Py_Finalize"))();
    return status;
}

int main(int count, char **words)
{
    kept = malloc(2 << 20);
    void *library = count == 3 ? dlopen(words[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!library) {
        fprintf(stderr, "embed: %s\n", dlerror());
        return 2;
    }
    int status = run_python(library, words[2]);
    kept = malloc(2 << 20);
    dlclose(library);
    kept = malloc(2 << 20);
    return status != 0;
}
