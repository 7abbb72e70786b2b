/* Before glibc 2.34: tests for threads with a weak reference, then loads libpthread and starts one. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#pragma weak pthread_create

static void *greet(void *unused)
{
    puts("thread");
    return unused;
}

int main(void)
{
    printf("%d ", dlerror() != NULL);
    printf("%d %d\n", pthread_create != NULL, dlsym(RTLD_DEFAULT, "pthread_create") != NULL);
    void *library = dlopen("libpthread.so.0", RTLD_NOW | RTLD_GLOBAL);
    __typeof__(pthread_create) *create = dlsym(RTLD_DEFAULT, "pthread_create");
    __typeof__(pthread_join) *join = dlsym(library, "pthread_join");
    pthread_t thread;
    return create(&thread, NULL, greet, NULL) || join(thread, NULL);
}
