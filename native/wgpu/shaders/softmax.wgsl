// Softmax or its logarithm, of each row of `score`. Follows `team`.

// The largest score, and a sum.
alias State = vec2<f32>;

// A NaN may be missed by the maximum; it spoils its row later all the same.
fn combine(a: State, b: State) -> State { return vec2(max(a.x, b.x), a.y + b.y); }

fn work(group: u32, thread: u32) {
    let member = member_of(group, thread);
    let row = member.line;
    let end = select(0u, p.length, row < p.lines);
    var own = lowest();
    for (var column = member.rank; column < end; column += p.team) {
        own = max(own, score(row, column));
    }
    let most = agree(member, vec2(own, 0.0)).x;
    own = 0.0;
    for (var column = member.rank; column < end; column += p.team) {
        own += op_exp(fenced(score(row, column) - most));
    }
    let total = agree(member, vec2(0.0, own)).y;
    for (var column = member.rank; column < end; column += p.team) {
        let shifted = fenced(score(row, column) - most);
        put_y(row * p.length + column, select(op_exp(shifted) / total, shifted - op_log(total), LOGARITHM));
    }
}
