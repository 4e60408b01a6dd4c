// Follows `resize`.

// Goes from one value to the next by the fraction of a coordinate.
fn between(first: f32, second: f32, coordinate: f32) -> f32 {
    return fenced(first + fenced(second - first) * fenced(coordinate - floor(coordinate)));
}

fn along(place: Place, line: f32, column: f32) -> f32 {
    let left = x(source(place, vec2(line, column)));
    return between(left, x(source(place, vec2(line, ceil(column)))), column);
}

fn sample(position: u32, place: Place) {
    let point = vec2(fenced(place.centre.x - p.half), fenced(place.centre.y - p.half));
    let top = along(place, point.x, point.y);
    put_y(position, between(top, along(place, ceil(point.x), point.y), point.x));
}
