//! BMP, as far as TensorFlow reads it: uncompressed, with one, three or four bytes to a pixel.

use tenon_core::{DType, Result, Tensor, ensure, refuse};

use super::image::canvas;

pub fn decode(file: &[u8], channels: Option<usize>) -> Result<Tensor> {
    let Some(header) = file.first_chunk::<32>() else { refuse!("the BMP file has no header") };
    let int = |at: usize| i32::from_le_bytes(std::array::from_fn(|i| header[at + i]));
    let (start, width, height, bits) = (int(10), int(18), int(22), int(28) & 0xFFFF);
    ensure!(matches!(bits, 8 | 24 | 32), "a BMP must have 8, 24 or 32 bits to a pixel, not {bits}");
    ensure!(start >= 0 && width > 0, "the BMP file's header is damaged");
    let (stored, width, rows) = (bits as usize / 8, width as usize, height.unsigned_abs() as usize);
    let channels = channels.unwrap_or(stored);
    ensure!(channels > 1 || stored == 1, "a BMP in colour decodes to 3 or 4 channels, not 1");
    let stride = (stored * width).next_multiple_of(4);
    let pixels = file.get(start as usize..).unwrap_or_default();
    ensure!(pixels.len() / stride >= rows, "the BMP file is too short for its {rows} rows");

    let mut image = canvas(DType::U8, &[rows, width, channels])?;
    for (y, row) in image.bytes_mut().chunks_mut(width * channels).enumerate() {
        let source = &pixels[stride * if height < 0 { y } else { rows - 1 - y }..];
        for (slot, pixel) in row.chunks_mut(channels).zip(source.chunks(stored)) {
            let rgba = match *pixel {
                [blue, green, red, alpha] => [red, green, blue, alpha],
                [blue, green, red] => [red, green, blue, u8::MAX],
                _ => [pixel[0], pixel[0], pixel[0], u8::MAX],
            };
            slot.copy_from_slice(&rgba[..channels]);
        }
    }
    Ok(image)
}
