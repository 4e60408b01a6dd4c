// A fiber runs one thread after another until one of them has to wait, and only then does the next
// fiber start. So a kernel without barriers or shuffles never switches.
#include "threads.h"

#include <deque>

#include "accesses.h"
#include "compiler.h"

uint3 threadIdx, blockIdx, blockDim, gridDim;
unsigned running_thread;
alignas(64) char stacks[MAX_BLOCK_THREADS][STACK_BYTES];

// Saves the callee-saved registers and the stack pointer, and continues the stack `to`. The C
// library's swapcontext would make a system call each time.
extern "C" void switch_stack(void** from, void* to);
asm(R"(
  .pushsection .text
switch_stack:
  push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
  ret
  .popsection
)");

namespace {

struct Warp {
    unsigned live;  // a bit for each lane that has not returned
    std::vector<unsigned> waiting = {};
    bool shuffling = false;
    // One set of values is read while the faster lanes write the next.
    unsigned round = 0;
    unsigned offered[2] = {};
    unsigned long long values[2][WARP] = {};
};

struct Block {
    const Launch* launch;
    std::vector<void*> arguments;
    std::vector<uint3> indices;
    unsigned threads, started, finished, fibers;
    std::vector<Warp> warps;
    std::vector<unsigned> at_barrier;
    int barrier_line;
    std::deque<unsigned> ready;
    void* suspended[MAX_BLOCK_THREADS];
    void* launcher;
    Failure failure;
};
Block& block = *new Block;

void become(unsigned thread) {
    running_thread = thread;
    threadIdx = block.indices[thread];
}

[[noreturn]] void run_threads();

void* fresh_stack() {
    constexpr int SAVED_REGISTERS = 6;
    void** top = reinterpret_cast<void**>(stacks[block.fibers++] + STACK_BYTES);
    top[-1] = nullptr;  // where a call would have left its return address
    top[-2] = reinterpret_cast<void*>(run_threads);
    return top - 2 - SAVED_REGISTERS;
}

// The stack to continue when the running thread cannot.
void* next_stack() {
    if (!block.ready.empty()) {
        become(block.ready.front());
        block.ready.pop_front();
        return block.suspended[running_thread];
    }
    if (block.started < block.threads) return fresh_stack();
    if (block.finished < block.threads)
        fault(LAUNCH_FAILED, format("divergent barrier: %zu threads wait at __syncthreads, %u have "
                                    "returned, and the rest wait for their warps",
                                    block.at_barrier.size(), block.finished));
    return block.launcher;
}

void wait_in(std::vector<unsigned>& waiting) {
    unsigned thread = running_thread;
    waiting.push_back(thread);
    switch_stack(&block.suspended[thread], next_stack());
}

void release(std::vector<unsigned>& waiting) {
    for (unsigned thread : waiting) block.ready.push_back(thread);
    waiting.clear();
}

void release(Warp& warp) {
    if (!warp.shuffling) note_warp_barrier(&warp - block.warps.data());
    warp.offered[++warp.round % 2] = 0;
    release(warp.waiting);
}

unsigned lane_bit() { return 1u << running_thread % WARP; }

void run_threads() {
    while (block.started < block.threads) {
        become(block.started++);
        block.launch->kernel->run_thread(block.arguments.data());
        block.finished++;
        // A warp does not wait for lanes that have returned.
        Warp& warp = block.warps[running_thread / WARP];
        warp.live &= ~lane_bit();
        if (warp.live && warp.offered[warp.round % 2] == warp.live) release(warp);
    }
    void* abandoned;
    switch_stack(&abandoned, next_stack());
    __builtin_unreachable();
}

void meet_warp(Warp& warp, unsigned mask, bool shuffling) {
    if (mask != ~0u) fault(LAUNCH_FAILED, "only whole warps are simulated");
    if (!warp.waiting.empty() && warp.shuffling != shuffling)
        fault(LAUNCH_FAILED, "divergent warp: some lanes shuffle, and others are at __syncwarp");
    warp.shuffling = shuffling;
    if ((warp.offered[warp.round % 2] |= lane_bit()) == warp.live) release(warp);
    else wait_in(warp.waiting);
}

void run_block() {
    block.started = block.finished = block.fibers = 0;
    for (unsigned first = 0; first < block.threads; first += WARP)
        block.warps[first / WARP].live = ~0u >> (WARP - std::min(WARP, block.threads - first));
    begin_block();
    switch_stack(&block.launcher, fresh_stack());
    if (block.failure.code) throw block.failure;
}

}  // namespace

void run_grid(const Launch& launch) {
    block = {};
    block.launch = &launch;
    gridDim = launch.grid;
    blockDim = launch.block;
    for (size_t offset : launch.offsets)
        block.arguments.push_back((char*)launch.arguments.data() + offset);
    for (unsigned z = 0; z < blockDim.z; z++)
        for (unsigned y = 0; y < blockDim.y; y++)
            for (unsigned x = 0; x < blockDim.x; x++) block.indices.push_back({x, y, z});
    block.threads = block.indices.size();
    block.warps.resize((block.threads + WARP - 1) / WARP);
    begin_kernel(launch);
    // Blocks run in no promised order, so they run backwards here.
    for (blockIdx.z = gridDim.z; blockIdx.z-- > 0;)
        for (blockIdx.y = gridDim.y; blockIdx.y-- > 0;)
            for (blockIdx.x = gridDim.x; blockIdx.x-- > 0;) run_block();
}

void fault(int code, const std::string& reason) {
    block.failure = {
        code,
        format("%s of %s, block (%u, %u, %u), thread (%u, %u, %u): %s", block.launch->kernel->name,
               source_file_of(block.launch->library).c_str(), blockIdx.x, blockIdx.y, blockIdx.z,
               threadIdx.x, threadIdx.y, threadIdx.z, reason.c_str())};
    void* abandoned;
    switch_stack(&abandoned, block.launcher);
    __builtin_unreachable();
}

void simulated::sync_block(int line) {
    if (!block.at_barrier.empty() && line != block.barrier_line)
        fault(LAUNCH_FAILED, format("divergent barrier: __syncthreads at lines %d and %d",
                                    block.barrier_line, line));
    block.barrier_line = line;
    if (block.at_barrier.size() + 1 < block.threads) return wait_in(block.at_barrier);
    note_block_barrier();
    release(block.at_barrier);
}

void simulated::sync_warp(unsigned mask) {
    meet_warp(block.warps[running_thread / WARP], mask, false);
}

unsigned long long simulated::exchange(unsigned mask, unsigned long long bits, unsigned source) {
    Warp& warp = block.warps[running_thread / WARP];
    unsigned long long* values = warp.values[warp.round % 2];
    if (warp.waiting.empty()) std::fill_n(values, WARP, ~0ull);  // what an absent lane gives
    values[running_thread % WARP] = bits;
    meet_warp(warp, mask, true);
    return values[source];
}
