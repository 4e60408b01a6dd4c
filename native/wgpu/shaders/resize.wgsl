// Images at another size, with TensorFlow's arithmetic. The kernel defines `sample`.

// An output element's image and channel, and its centre in the input's pixels.
struct Place {
    image: u32,
    channel: u32,
    centre: vec2<f32>,
}

// The element's counterpart in the pixel that holds a point, or in the nearest one.
fn source(place: Place, point: vec2<f32>) -> u32 {
    let pixel = min(vec2<u32>(max(point, vec2(0.0))), vec2(p.input_height, p.input_width) - 1u);
    return ((place.image * p.input_height + pixel.x) * p.input_width + pixel.y) * p.channels + place.channel;
}

fn item(position: u32) {
    let pixel = position / p.channels;
    let line = pixel / p.output_width;
    let point = vec2<f32>(vec2(line % p.output_height, pixel % p.output_width)) + p.half;
    let centre = vec2(fenced(point.x * p.scale_height), fenced(point.y * p.scale_width));
    sample(position, Place(line / p.output_height, position % p.channels, centre));
}
