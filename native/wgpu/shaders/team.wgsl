// Threads that share a line. The kernel defines `State` and `combine`.

struct Member {
    line: u32,
    // Among the `p.team` threads of its line.
    rank: u32,
    thread: u32,
}

var<workgroup> states: array<State, THREADS>;

// Along rows neighbouring threads are in one team, and down columns in different ones.
fn member_of(block: u32, thread: u32) -> Member {
    let teams = THREADS / p.team;
    let own = select(vec2(thread % teams, thread / teams), vec2(thread / p.team, thread % p.team), p.along_rows != 0u);
    return Member(block * teams + own.x, own.y, thread);
}

// Gives each member the combination of its team's states. All threads of the group must call it.
fn agree(member: Member, own: State) -> State {
    let apart = select(THREADS / p.team, 1u, p.along_rows != 0u);
    states[member.thread] = own;
    workgroupBarrier();
    for (var half = p.team / 2u; half > 0u; half /= 2u) {
        if member.rank < half {
            states[member.thread] = combine(states[member.thread], states[across_threads(member.thread + half * apart)]);
        }
        workgroupBarrier();
    }
    let all = states[across_threads(member.thread - member.rank * apart)];
    workgroupBarrier();
    return all;
}
