// The gradient of pooling. A thread gathers one element's from the windows over it.
// Follows `window`, transposed.

// The part of a window's gradient that goes to an element. The window has this corner in the padded image.
fn share(gradient: f32, corner: vec4<u32>, element: u32) -> f32 {
    let sizes = window_made();
    let start = max(corner.xyz, window_before()) - window_before();
    let covered = min(corner.xyz + window_taps() - window_before(), sizes) - start;
    let count = covered.x * covered.y * covered.z;
    if AVERAGES {
        return op_div(gradient, f32(count));
    }
    var winner = NONE;
    var best = lowest();
    for (var tap = 0u; tap < count; tap++) {
        let place = start + split(tap, covered).xyz;
        let other = (((corner.w * sizes.x + place.x) * sizes.y + place.y) * sizes.z + place.z) * p.channels + element % p.channels;
        let is_better = op_greater(x(other), best);
        winner = select(winner, other, is_better || tap == 0u);
        best = select(best, x(other), is_better);
    }
    return select(0.0, gradient, winner == element);
}

fn item(element: u32) {
    let padded = corner_of(element / p.channels);
    let stride = window_stride();
    // Only every stride's tap can lead to a window.
    let hits = (window_taps() + stride - 1u) / stride;
    var sum = 0.0;
    for (var hit = 0u; hit < hits.x * hits.y * hits.z; hit++) {
        let tap = padded.xyz % stride + split(hit, hits).xyz * stride;
        let pixel = source(padded, tap);
        if pixel != NONE && all(tap < window_taps()) {
            sum += share(dy(pixel * p.channels + element % p.channels), vec4(padded.xyz - tap, padded.w), element);
        }
    }
    put_y(element, sum);
}
