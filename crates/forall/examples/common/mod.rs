//! The pictures and progress bars of the simulations.

use std::fs::File;
use std::io::BufWriter;

use anyhow::{Context, Result};
use colorous::Color;
use indicatif::{ProgressBar, ProgressStyle};

const GUTTER: usize = 8;

pub fn progress_bar(length: usize) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} {msg}")?;
    Ok(ProgressBar::new(length as u64).with_style(style))
}

/// A square picture. Its points are `[down, across]`, each from 0 to 1.
pub struct Panel {
    side: usize,
    pixels: Vec<Color>,
}

impl Panel {
    /// Colours a square grid of `values`, interpolating between them.
    pub fn of_grid(side: usize, values: &[f32], color: impl Fn(f64) -> Color) -> Self {
        let cells = values.len().isqrt();
        let between = |pixel: usize| {
            let at = ((pixel as f32 + 0.5) * cells as f32 / side as f32 - 0.5).max(0.0);
            [(at as usize, 1.0 - at.fract()), ((at as usize + 1).min(cells - 1), at.fract())]
        };
        let pixels = (0..side * side).map(|pixel| {
            let row = |i| between(pixel % side).map(|(j, share)| share * values[i * cells + j]);
            let rows = between(pixel / side).map(|(i, share)| share * row(i).iter().sum::<f32>());
            color(f64::from(rows[0] + rows[1]))
        });
        Self { side, pixels: pixels.collect() }
    }

    #[allow(dead_code, reason = "not every example draws discs")]
    pub fn draw_disc(&mut self, center: [f32; 2], radius: f32, color: Color) {
        let side = self.side;
        let ([y, x], radius) = (center.map(|at| at * side as f32), radius * side as f32);
        let around = |at: f32| (at - radius - 1.0) as usize..side.min((at + radius + 2.0) as usize);
        for (i, j) in around(y).flat_map(|i| around(x).map(move |j| (i, j))) {
            let distance = (i as f32 + 0.5 - y).hypot(j as f32 + 0.5 - x);
            let cover = (radius + 0.5 - distance).clamp(0.0, 1.0);
            let mix = |old, new| (f32::from(old) * (1.0 - cover) + f32::from(new) * cover) as u8;
            let Color { r, g, b } = &mut self.pixels[i * side + j];
            (*r, *g, *b) = (mix(*r, color.r), mix(*g, color.g), mix(*b, color.b));
        }
    }
}

/// Writes panels of one size side by side, as a PNG.
pub fn save(path: &str, panels: &[Panel]) -> Result<()> {
    let height = panels[0].side;
    let width = panels.len() * (height + GUTTER) - GUTTER;
    let mut bytes = vec![u8::MAX; 3 * width * height];
    for (number, panel) in panels.iter().enumerate() {
        for (k, pixel) in panel.pixels.iter().enumerate() {
            let at = k / height * width + number * (height + GUTTER) + k % height;
            bytes[3 * at..][..3].copy_from_slice(&pixel.as_array());
        }
    }
    let file = File::create(path).with_context(|| format!("cannot create {path}"))?;
    let mut encoder = png::Encoder::new(BufWriter::new(file), width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&bytes)?;
    writer.finish()?;
    println!("wrote {path}");
    Ok(())
}
