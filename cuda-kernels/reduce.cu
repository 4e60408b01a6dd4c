// Folds along lines of a tensor: reductions, the positions of extremes, and running totals.
//
// Prelude: the element type T, the result's type Out, and FOLD, one of the folds below. A fold has
// a State, its identity, lift(element, position), combine(a, b) and finish(state, count).

constexpr u32 THREADS = 256;

// Integers are summed and multiplied as u64, which wraps around.
template <class S> struct Add {
    typedef S State;
    static __device__ S identity() { return 0; }
    static __device__ S lift(T x, u32) { return S(widen(x)); }
    static __device__ S combine(S a, S b) { return a + b; }
    static __device__ Out finish(S total, u32) { return narrow<Out>(Wide<Out>(total)); }
};

template <class S> struct Multiply : Add<S> {
    static __device__ S identity() { return 1; }
    static __device__ S combine(S a, S b) { return a * b; }
};

// The sum is divided as a Quotient. The mean of nothing is NaN for floats, and zero for integers.
template <class S, class Quotient> struct Mean : Add<S> {
    static __device__ Out finish(S total, u32 count) {
        const Quotient divisor = IS_FLOAT<T> || count > 0 ? count : 1;
        return narrow<Out>(Wide<Out>(Quotient(total) / divisor));
    }
};

template <bool LARGEST> struct Extreme {
    typedef Wide<T> State;
    static __device__ State identity() { return LARGEST ? lowest<State>() : highest<State>(); }
    static __device__ State lift(T x, u32) { return widen(x); }
    static __device__ State combine(State a, State b) {
        return LARGEST ? maximum(a, b) : minimum(a, b);
    }
    static __device__ Out finish(State extreme, u32) { return narrow<Out>(extreme); }
};

// The extreme of booleans, of which any byte but zero is true.
template <bool LARGEST> struct Truth : Extreme<LARGEST> {
    static __device__ Wide<T> identity() { return !LARGEST; }
    static __device__ Wide<T> lift(T x, u32) { return widen(x) != 0; }
};

// The first extreme wins. NaN never does: it loses as b, and so never becomes a.
template <template <bool> class Order, bool LARGEST> struct Position {
    struct State {
        Wide<T> value;
        u32 position;
    };
    static __device__ State identity() { return {Order<LARGEST>::identity(), 0}; }
    static __device__ State lift(T x, u32 position) {
        return {Order<LARGEST>::lift(x, 0), position};
    }
    static __device__ State combine(State a, State b) {
        const bool is_better = LARGEST ? b.value > a.value : b.value < a.value;
        return is_better || (b.value == a.value && b.position < a.position) ? b : a;
    }
    static __device__ Out finish(State best, u32) { return narrow<Out>(Wide<Out>(best.position)); }
};

typedef FOLD Fold;
typedef Fold::State State;

// How threads share the lines. The grid's y cuts every line into parts.
struct Layout {
    u32 lines, length, part_length;
    // How many of a block's threads share a line: a power of two.
    u32 team;
    // Whether neighbouring threads are in one team, as suits rows, or in different ones.
    u32 along_rows;
    // From one element of a line to the next, or zero if that takes a walk.
    i32 stride;
};

struct Member {
    u32 line, rank, begin, end;
    // From a thread to the next in its team.
    u32 spacing;

    __device__ explicit Member(const Layout& layout) {
        const u32 teams = THREADS / layout.team;
        spacing = layout.along_rows ? 1 : teams;
        rank = threadIdx.x / spacing % layout.team;
        line = blockIdx.x * teams +
               (layout.along_rows ? threadIdx.x / layout.team : threadIdx.x % teams);
        begin = blockIdx.y * layout.part_length;
        end = line < layout.lines ? minimum(begin + layout.part_length, layout.length) : begin;
    }
};

// Folds element(position) over this block's part of the line. The team's first thread gets the
// result.
template <class Element>
__device__ __forceinline__ State fold_part(const Member& member, u32 team, Element element) {
    __shared__ State states[THREADS];
    State state = Fold::identity();
#pragma unroll 8
    for (u32 at = member.begin + member.rank; at < member.end; at += team) {
        state = Fold::combine(state, element(at));
    }
    for (u32 half = team / 2; half > 0; half /= 2) {
        if (member.rank >= half && member.rank < 2 * half) states[threadIdx.x] = state;
        __syncthreads();
        if (member.rank < half)
            state = Fold::combine(state, states[threadIdx.x + half * member.spacing]);
    }
    return state;
}

// Writes each line's result to y, or if there are `parts`, the state of each of its parts to them.
extern "C" __global__ void __launch_bounds__(THREADS) fold(const T* __restrict__ x,
                                                           Out* __restrict__ y,
                                                           State* __restrict__ parts, Walk starts,
                                                           Walk steps, Layout layout) {
    const Member member(layout);
    x += walk_offset(starts, minimum(member.line, layout.lines - 1));
    const auto by_stride = [&](u32 at) { return Fold::lift(x[i32(at) * layout.stride], at); };
    const auto by_walk = [&](u32 at) { return Fold::lift(x[walk_offset(steps, at)], at); };
    const State state = layout.stride != 0 ? fold_part(member, layout.team, by_stride)
                                           : fold_part(member, layout.team, by_walk);
    if (member.rank != 0 || member.line >= layout.lines) return;
    if (parts) {
        parts[member.line * gridDim.y + blockIdx.y] = state;
    } else {
        y[member.line] = Fold::finish(state, layout.length);
    }
}

// Folds the parts of lines that had `count` elements.
extern "C" __global__ void __launch_bounds__(THREADS) join(const State* __restrict__ parts,
                                                           Out* __restrict__ y, Layout layout,
                                                           u32 count) {
    const Member member(layout);
    const auto part = [&](u32 at) { return parts[member.line * layout.length + at]; };
    const State state = fold_part(member, layout.team, part);
    if (member.rank == 0 && member.line < layout.lines) y[member.line] = Fold::finish(state, count);
}

// Running totals. Each thread takes RUN elements in turn. If lines are cut, `fold` has made
// `parts`.
extern "C" __global__ void __launch_bounds__(THREADS) scan(const T* __restrict__ x,
                                                           Out* __restrict__ y,
                                                           const State* __restrict__ parts,
                                                           Walk starts, Layout layout,
                                                           u32 is_exclusive) {
    constexpr u32 RUN = 8;
    __shared__ State states[THREADS];
    const Member member(layout);
    const u32 line = minimum(member.line, layout.lines - 1), start = walk_offset(starts, line);
    State carry = Fold::identity();
    for (u32 part = 0; part < blockIdx.y; ++part)
        carry = Fold::combine(carry, parts[line * gridDim.y + part]);

    for (u32 done = 0; done < layout.part_length; done += layout.team * RUN) {
        const u32 first = member.begin + done + member.rank * RUN;
        // The team's first thread starts from the carry, so that a team of one goes strictly in
        // order.
        State run[RUN], total = member.rank == 0 ? carry : Fold::identity();
#pragma unroll
        for (u32 i = 0; i < RUN; ++i) {
            const u32 at = first + i;
            run[i] =
                at < member.end ? Fold::lift(x[start + at * layout.stride], at) : Fold::identity();
            total = Fold::combine(total, run[i]);
        }
        State running = carry;
        if (layout.team > 1) {
            states[threadIdx.x] = total;
            __syncthreads();
            for (u32 reach = 1; reach < layout.team; reach *= 2) {
                if (member.rank >= reach)
                    total = Fold::combine(states[threadIdx.x - reach * member.spacing], total);
                __syncthreads();
                states[threadIdx.x] = total;
                __syncthreads();
            }
            if (member.rank > 0) running = states[threadIdx.x - member.spacing];
            total = states[threadIdx.x + (layout.team - 1 - member.rank) * member.spacing];
            __syncthreads();
        }
        carry = total;
#pragma unroll
        for (u32 i = 0; i < RUN; ++i) {
            const State before = running;
            running = Fold::combine(running, run[i]);
            if (first + i < member.end) {
                y[start + (first + i) * layout.stride] =
                    Fold::finish(is_exclusive ? before : running, 0);
            }
        }
    }
}
