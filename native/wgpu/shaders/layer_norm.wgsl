// Normalises each row. Follows `team`.

alias State = f32;

fn combine(a: State, b: State) -> State { return a + b; }

fn work(group: u32, thread: u32) {
    let member = member_of(group, thread);
    let start = member.line * p.length;
    let end = select(0u, p.length, member.line < p.lines);
    var own = 0.0;
    for (var column = member.rank; column < end; column += p.team) {
        own += x(start + column);
    }
    let mean = op_div(agree(member, own), f32(p.length));
    own = 0.0;
    for (var column = member.rank; column < end; column += p.team) {
        own += op_squared_difference(x(start + column), mean);
    }
    let inverse = op_rsqrt(agree(member, own) / f32(p.length) + p.epsilon);
    for (var column = member.rank; column < end; column += p.team) {
        put_y(start + column, fenced(x(start + column) - mean) * inverse * scale(column) + offset(column));
    }
}
