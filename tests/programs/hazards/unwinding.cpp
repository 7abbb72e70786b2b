// C++: exceptions and cancellation that pass through the hooks' frames, and every form of new and delete.
#include <new>
#include <pthread.h>
#include <stdexcept>
#include <vector>

#include "fixture.h"

static volatile size_t impossible = size_t(1) << 60;
static int destroyed;

struct Witness {
    ~Witness()
    {
        churn();
        destroyed++;
    }
};

SITE void exceptions()
{
    std::set_new_handler([] { throw std::runtime_error("from the handler"); });
    for (int i = 0; i < 2; i++) {
        try {
            Witness witness;
            last_block = new char[impossible];
        } catch (const std::exception &error) {
            puts(error.what());
        }
        std::set_new_handler(nullptr);
    }
    CHECK(destroyed == 2 && !new (std::nothrow) char[impossible]);
    hold(32);
}

static void *wait_for_ever(void *)
{
    Witness witness;
    wait(nullptr);
    return nullptr;
}

// No allocating call is a cancellation point, however long a hook waits inside it.
static void *allocate_while_cancelled(void *)
{
    Witness witness;
    pthread_cancel(pthread_self());
    hold(32);
    destroyed += 10;
    pthread_testcancel();
    return nullptr;
}

static void cancellation()
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0)
        _exit(close(ends[1]) || read(ends[0], ends, 1));
    for (auto body : {wait_for_ever, allocate_while_cancelled}) {
        pthread_t thread;
        void *result = nullptr;
        CHECK(pthread_create(&thread, nullptr, body, nullptr) == 0);
        usleep(20000);
        pthread_cancel(thread);
        CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    }
    CHECK(destroyed == 12 && close(ends[1]) == 0);
    expect_success(child);
}

struct Holder {
    ~Holder()
    {
        hold(32);
    }
};

static void thread_local_destructor()
{
    pthread_t thread;
    auto body = [](void *) -> void * {
        thread_local Holder holder;
        return &holder;
    };
    CHECK(!pthread_create(&thread, nullptr, body, nullptr) && !pthread_join(thread, nullptr));
}

struct alignas(256) Aligned {
    char bytes[16 * MiB];
};

SITE void deleted()
{
    delete[] static_cast<char *>(fill(new char[2 * MiB], 2 * MiB));
    delete static_cast<Aligned *>(fill(new Aligned, MiB));
    for (int i = 0; i < 20000; i++)
        fill(std::vector<char>(1000).data(), 1);
}

SITE void by_new()
{
    last_block = fill(new char[16 * MiB], 16 * MiB);
}

SITE void by_nothrow_new()
{
    last_block = fill(new (std::nothrow) char[16 * MiB], 16 * MiB);
}

SITE void by_aligned_new()
{
    last_block = fill(new Aligned, 16 * MiB);
}

SITE void by_small_news()
{
    for (size_t i = 0; i < 64 * MiB / 1024; i++)
        last_block = fill(new char[1024], 1024);
}

static void operators()
{
    deleted();
    by_new();
    by_nothrow_new();
    by_aligned_new();
    by_small_news();
    hold(16);
}

// Ends by an exception that nothing catches, if the address space is limited.
SITE void too_much()
{
    last_block = new char[size_t(8) << 30];
}

CASES(CASE(exceptions), CASE(cancellation), CASE(thread_local_destructor), CASE(operators), CASE(too_much))
