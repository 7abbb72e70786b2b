/* Its peak is 256 MiB, while it copies 128 MiB into a block of twice that size. */
#include <vector>

int main()
{
    std::vector<double> values;
    for (int i = 0; i < 20000000; i++)
        values.push_back(i);
    return values.back() < 0;
}
