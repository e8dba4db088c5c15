/* Never run: it is compiled for the deeply inlined code that the standard library expands to. */
#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

int main(int argc, char **argv)
{
    std::vector<std::string> words(argv, argv + argc);
    std::map<std::string, std::vector<int>> places;
    std::unordered_map<int, std::shared_ptr<std::string>> by_place;
    std::deque<std::function<size_t()>> sizes;
    size_t total = 0;

    std::stable_sort(words.begin(), words.end());
    std::sort(words.begin(), words.end(), [](auto &a, auto &b) { return a.size() < b.size(); });
    for (int i = 0; i < argc; i++) {
        places[words[i]].push_back(i);
        by_place[i] = std::make_shared<std::string>(words[i] + std::to_string(i));
        sizes.push_front([&, i] { return by_place.at(i)->size(); });
    }
    for (auto &size : sizes)
        total += size();
    return total > places.size();
}
