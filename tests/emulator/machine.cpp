/*
 * Runs a launch. Each warp runs for as long as it can before the next gets a turn, and warps,
 * clusters and asynchronous copies go in random order, so that a missing barrier or wait shows.
 */
#include "machine.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>

dim3 threadIdx, blockIdx, blockDim, gridDim;

/* Saves the callee-saved registers of the x86-64 ABI on one stack, and takes them off another. */
extern "C" __attribute__((visibility("hidden"))) void switch_context(void **from, void *to);
asm(".text\nswitch_context:\n"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
    "pop %rax; jmp *%rax\n");

namespace emulator
{

struct Warp {
    Thread *threads;
    unsigned live, runnable, gathered; /* masks of lanes */
    unsigned mask;                     /* of the latest collective */
    Collective *operation;
    void *arguments[32];
};

Thread *current;

namespace
{

constexpr size_t STACK_BYTES = (64 << 10) + 320; /* not a power of two, to spread over the cache */
constexpr size_t WINDOW_BYTES = 256 << 10, GUARD_BYTES = 1024;
constexpr unsigned MOST_BLOCKS = 8, MOST_THREADS = 1024;
constexpr uint32_t DYNAMIC_START = 1024 + 16; /* no better aligned than CUDA promises */

struct Late {
    const Block *target;
    std::function<void()> work;
};

const Launch *launch;
unsigned block_count;
int live_threads;
bool has_failed, has_awaited;
void *scheduler;

Block blocks[MOST_BLOCKS];
Barrier whole_cluster;
Barrier pollers; /* they wake at the next round of warps */
std::vector<Warp> warps;
std::vector<Thread> threads(MOST_BLOCKS *MOST_THREADS);
std::vector<char *> spare_stacks;
std::vector<Late> late;
alignas(1024) char windows[MOST_BLOCKS][WINDOW_BYTES];

void report(const char *format, va_list arguments)
{
    fprintf(stderr, "emulator: %s, block (%u, %u, %u), thread %u: ", launch->kernel->name,
            blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    has_failed = true;
}

__attribute__((format(printf, 1, 2))) void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
}

unsigned lane_bit(const Thread *thread)
{
    return 1u << thread->index % 32;
}

void suspend()
{
    current->warp->runnable &= ~lane_bit(current);
    switch_context(&current->context, scheduler);
}

bool finish_collective(Warp &warp)
{
    const unsigned wanted = warp.mask & warp.live;
    if (!warp.gathered || (warp.gathered & wanted) != wanted)
        return false;
    void *lanes[32];
    for (int lane = 0; lane < 32; lane++)
        lanes[lane] = wanted >> lane & 1 ? warp.arguments[lane] : nullptr;
    warp.operation(lanes);
    warp.gathered &= ~wanted;
    warp.runnable |= wanted;
    return true;
}

[[noreturn]] void thread_main()
{
    launch->kernel->body(launch->params);

    Block &block = *current->block;
    if (!current->products.works.empty())
        fault("ends without waiting for wgmma");
    current->warp->live &= ~lane_bit(current);
    finish_collective(*current->warp);
    block.named[0].release_if(--block.live);
    whole_cluster.release_if(--live_threads);
    for (size_t i = 0; block.live == 0 && i < late.size(); i++)
        if (late[i].target == &block)
            fault("the block ends while a copy to it is under way");
    spare_stacks.push_back(current->stack);
    current->stack = nullptr;
    suspend();
    abort();
}

void resume(Thread &thread)
{
    if (!thread.stack) {
        if (spare_stacks.empty())
            spare_stacks.push_back(static_cast<char *>(malloc(STACK_BYTES)));
        thread.stack = spare_stacks.back();
        spare_stacks.pop_back();
        /* Six registers, where to go, and the return address that a call would have left. */
        void **frame = reinterpret_cast<void **>(thread.stack + STACK_BYTES) - 8;
        frame[6] = reinterpret_cast<void *>(thread_main);
        frame[7] = nullptr;
        thread.context = frame;
    }
    current = &thread;
    threadIdx.x = thread.index;
    blockIdx = thread.block->index;
    switch_context(&scheduler, thread.context);
    current = nullptr;
}

void start_block(unsigned rank, dim3 index)
{
    Block &block = blocks[rank] = Block{index, windows[rank], int(launch->threads), 0, {}, {}, {}};
    memset(block.window, POISON, DYNAMIC_START + launch->shared_bytes + GUARD_BYTES);
    for (unsigned i = 0; i < launch->threads; i++) {
        Thread &thread = threads[rank * MOST_THREADS + i];
        if (i % 32 == 0)
            warps.push_back(Warp{&thread, 0, 0, 0, 0, nullptr, {}});
        if (thread.stack) /* left by a fault */
            spare_stacks.push_back(thread.stack);
        thread = Thread{&block, &warps.back(), i, nullptr, nullptr, {}, {}};
        thread.warp->runnable = thread.warp->live |= lane_bit(&thread);
    }
}

/* False if no thread could run. */
bool run_warps()
{
    bool has_run = false;
    pollers.wake_all();
    const size_t first = random_below(warps.size());
    const bool backwards = random_below(2);
    for (size_t i = 0; i < warps.size(); i++) {
        Warp &warp = warps[(first + (backwards ? warps.size() - i : i)) % warps.size()];
        for (; warp.runnable && !has_failed; has_run = true)
            resume(warp.threads[backwards ? 31 - __builtin_clz(warp.runnable)
                                          : __builtin_ctz(warp.runnable)]);
    }
    return has_run;
}

void check_guards(const Block &block)
{
    const auto is_poison = [](char byte) { return byte == char(POISON); };
    const char *end = block.window + DYNAMIC_START + launch->shared_bytes;
    if (!std::all_of(block.window, block.window + DYNAMIC_START, is_poison) ||
        !std::all_of(end, end + GUARD_BYTES, is_poison))
        fail("wrote outside its %u bytes of shared memory", launch->shared_bytes);
}

void run_cluster(dim3 first)
{
    const dim3 size = launch->cluster;
    const Kernel &kernel = *launch->kernel;
    memset(kernel.statics, POISON, kernel.statics_end - kernel.statics);
    warps.clear();
    warps.reserve(MOST_BLOCKS * MOST_THREADS / 32); /* threads point into it */
    late.clear();
    whole_cluster = pollers = {};
    live_threads = block_count * launch->threads;
    for (unsigned rank = 0; rank < block_count; rank++)
        start_block(rank, {first.x + rank % size.x, first.y + rank / size.x % size.y,
                           first.z + rank / size.x / size.y});

    while (live_threads > 0 && !has_failed) {
        if (run_warps())
            continue;
        if (late.empty())
            return fail("deadlock: %d threads wait for ever", live_threads);
        std::swap(late[random_below(late.size())], late.back());
        late.back().work();
        late.pop_back();
    }
    std::for_each(blocks, blocks + block_count, check_guards);
}

} // namespace

bool run(const Launch &what)
{
    launch = &what;
    has_failed = has_awaited = false;
    gridDim = what.grid;
    blockDim = {what.threads, 1, 1};
    const dim3 size = what.cluster;
    block_count = size.x * size.y * size.z;

    const size_t across = gridDim.x / size.x, down = gridDim.y / size.y;
    std::vector<size_t> order(across * down * (gridDim.z / size.z));
    std::iota(order.begin(), order.end(), 0);
    for (size_t left = order.size(); left > 0 && !has_failed; left--) {
        std::swap(order[random_below(left)], order[left - 1]);
        const size_t i = order[left - 1];
        run_cluster({unsigned(i % across * size.x), unsigned(i / across % down * size.y),
                     unsigned(i / across / down * size.z)});
    }
    if (!has_awaited && !has_failed)
        fail("no thread called await_inputs()");
    return !has_failed;
}

void fault(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
    if (current)
        suspend();
    abort();
}

unsigned random_below(size_t bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 32) * bound >> 32;
}

void Barrier::sleep()
{
    sleepers.push_back(current);
    suspend();
}

void Barrier::wake_all()
{
    for (Thread *thread : sleepers)
        thread->warp->runnable |= lane_bit(thread);
    sleepers.clear();
}

void Barrier::release_if(int expected)
{
    if (arrived == expected) {
        arrived = 0;
        wake_all();
    }
}

void Barrier::arrive(int expected, bool waits)
{
    if (++arrived < expected && waits)
        sleep();
    else
        release_if(expected);
}

char *Block::shared(uint32_t address, uint32_t size, uint32_t alignment) const
{
    if (address < DYNAMIC_START || uint64_t(address) + size > DYNAMIC_START + launch->shared_bytes)
        fault("%u bytes at %d lie outside its %u of shared memory", size,
              int(address - DYNAMIC_START), launch->shared_bytes);
    if (address % alignment)
        fault("shared address %u is not a multiple of %u", address, alignment);
    return window + address;
}

Block &block_of_rank(int rank)
{
    if (unsigned(rank) >= block_count || blocks[rank].live == 0)
        fault("the cluster has no running block of rank %d", rank);
    return blocks[rank];
}

void land_late(const Block &target, std::function<void()> work)
{
    late.push_back({&target, std::move(work)});
}

char *dynamic_shared()
{
    return current->block->window + DYNAMIC_START;
}

uint32_t shared_address(const void *pointer)
{
    const uintptr_t address = uintptr_t(pointer) - uintptr_t(current->block->window);
    if (address >= WINDOW_BYTES)
        fault("only DYNAMIC_SHARED memory has shared addresses here");
    return address;
}

void await_inputs()
{
    has_awaited = true;
}

void let_others_run()
{
    pollers.sleep();
}

bool sync_block_or(bool vote)
{
    Block &block = *current->block;
    block.votes += vote;
    sync_block();
    const bool any = block.votes > 0;
    sync_block();
    block.votes -= vote;
    return any;
}

void sync_block()
{
    current->block->named[0].arrive(current->block->live, true);
}

void sync_named(int name, int count, bool waits)
{
    current->block->named[name].arrive(count, waits);
}

void sync_cluster()
{
    whole_cluster.arrive(live_threads, true);
}

void with_warp(unsigned mask, Collective *operation, void *arguments)
{
    Warp &warp = *current->warp;
    if (!(mask & lane_bit(current)) || (warp.gathered & mask && warp.operation != operation))
        fault("the lanes of a warp diverge at a collective instruction");
    warp.mask = mask;
    warp.operation = operation;
    warp.arguments[current->index % 32] = arguments;
    warp.gathered |= lane_bit(current);
    if (!finish_collective(warp))
        suspend();
}

} // namespace emulator

struct SourceLocation {
    const char *file;
    uint32_t line;
};

/* What -fsanitize=alignment calls. */
extern "C" void __ubsan_handle_type_mismatch_v1_abort(const SourceLocation *at, void *address)
{
    emulator::fault("misaligned address %p at %s:%u", address, at->file, at->line);
}
