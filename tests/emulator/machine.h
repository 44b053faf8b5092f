/* The emulated chip, as the driver and the instructions see it. */
#ifndef FV_EMULATOR_MACHINE_H
#define FV_EMULATOR_MACHINE_H

#include <functional>
#include <vector>

#include "emulator.h"

namespace emulator
{

/* As a float or a half it is NaN, so a result that depends on it shows. */
constexpr int POISON = 0xff;

struct Launch {
    const Kernel *kernel;
    dim3 grid, cluster;
    unsigned threads, shared_bytes;
    alignas(64) char params[4096];
};

/* False, after a message on stderr, if the kernel did something that a GPU would not allow. */
bool run(const Launch &launch);

/* Abandons the launch. */
[[noreturn]] __attribute__((format(printf, 1, 2))) void fault(const char *format, ...);

/* The same sequence in every process. */
unsigned random_below(size_t bound);

/* Our own contents for a CUtensorMap. */
struct Tiling {
    const char *data;
    uint64_t strides[5];
    uint32_t dims[5], box[5], steps[5];
    uint16_t rank, swizzle_bytes;
};

/* A thread's asynchronous work, which is done only when the thread waits for its group. */
template <class Work> struct Groups {
    std::vector<Work> works;
    std::vector<size_t> ends; /* in `works`, of each committed group */

    void commit()
    {
        ends.push_back(works.size());
    }

    template <class Do> void finish_all_but(size_t pending, Do &&finish)
    {
        if (ends.size() <= pending)
            return;
        ends.erase(ends.begin(), ends.end() - pending - 1);
        const size_t count = ends.front();
        for (size_t i = 0; i < count; i++)
            finish(works[i]);
        works.erase(works.begin(), works.begin() + count);
        ends.erase(ends.begin());
        for (size_t &end : ends)
            end -= count;
    }
};

struct Copy {
    char *to, bytes[16];
};

struct Product {
    void *sums;
    bool is_integer;
    int columns;
    uint64_t a, b;
};

struct Thread;

struct Barrier {
    std::vector<Thread *> sleepers;
    int arrived = 0;

    void arrive(int expected, bool waits);
    void release_if(int expected);
    void sleep();
    void wake_all();
};

struct Block {
    dim3 index;
    char *window; /* shared address 0 */
    int live, votes;
    Barrier named[16], warpgroups[8];
    Barrier phases; /* the threads that wait for any mbarrier */

    /* Checks that the bytes lie in the block's dynamic shared memory, and are aligned. */
    char *shared(uint32_t address, uint32_t size, uint32_t alignment) const;
};

struct Thread {
    Block *block;
    struct Warp *warp;
    unsigned index;
    char *stack;
    void *context; /* its stack pointer while it sleeps */
    Groups<Copy> copies;
    Groups<Product> products;
};

extern Thread *current;

/* A block of the current cluster that has not ended. */
Block &block_of_rank(int rank);

/* Does the work, which writes to `target`, only once no thread can go on without it. */
void land_late(const Block &target, std::function<void()> work);

} // namespace emulator

#endif
