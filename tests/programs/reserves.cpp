// A graph whose every list reserves far more than it will hold: 2 GB in all, of which 400 MB would be used.
#include <vector>

int main()
{
    std::vector<std::vector<int>> neighbours(5000);
    for (auto &list : neighbours)
        list.reserve(100000);
    for (int round = 0; round < 20000; round++)
        for (auto &list : neighbours)
            list.push_back(round);
    return neighbours[0][0];
}
