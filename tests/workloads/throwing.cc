// Calls `middle` 100 times. Every fourth call throws through it.
#include <cstdio>
#include <stdexcept>

extern "C" __attribute__((noinline)) int thrower(int n)
{
    if (n % 4 == 0)
        throw std::runtime_error("thrown");
    return n;
}

extern "C" __attribute__((noinline)) int middle(int n)
{
    return thrower(n) + 1;
}

int main()
{
    int caught = 0, sum = 0;
    for (int n = 0; n < 100; n++) {
        try {
            sum += middle(n);
        } catch (const std::exception &) {
            caught++;
        }
    }
    std::printf("%d %d\n", caught, sum);
}
