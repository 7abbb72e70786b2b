// Stacks through templates, virtual calls, the C++ library, and the handling of an exception.
#include <algorithm>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <thread>
#include <vector>

extern "C" void probe();

struct Probed {
    Probed()
    {
        probe();
    }
    ~Probed()
    {
        probe();
    }
} global;

struct Sink : std::streambuf {
    int overflow(int character) override
    {
        probe();
        return character;
    }
};

__attribute__((noinline)) static void fail()
{
    Probed unwound;
    throw std::runtime_error("meant");
}

int main()
{
    std::vector<int> numbers{5, 3, 8, 1};
    std::function<bool(int, int)> less = [](int first, int second) { return probe(), first < second; };
    std::stable_sort(numbers.begin(), numbers.end(), less);
    Sink sink;
    std::ostream(&sink) << 1.5;
    std::thread([] { Probed in_thread; }).join();
    try {
        fail();
    } catch (const std::exception &) {
        probe();
    }
}
