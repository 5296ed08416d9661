//! Runs small shaders when an adapter is opened, to test behaviour that WGSL leaves unspecified or
//! that drivers are known to get wrong.

use forall_ir::{Fault, FaultKind};
use forall_runtime::Memory;

use super::Wgpu;
use crate::wgsl::{Binding, COUNT_GROUP, Shader, counter_declaration};

/// Mesa's lavapipe 22.3 silently ends a loop after 65,535 trips, so the test runs more than that.
const TRIPS: u32 = 70_000;

const DECLARATIONS: &str = "
@group(0) @binding(0) var<uniform> given: vec4<u32>;
@group(0) @binding(1) var<storage, read_write> found: array<u32>;";

impl Wgpu {
    /// Runs `body` in one thread with `given` as its input, and returns what it writes to
    /// `found[0]`.
    fn try_out(&self, head: &str, body: &str, given: [u32; 4]) -> Result<u32, Fault> {
        let source = format!(
            "{head}{DECLARATIONS}\n{}\n@compute @workgroup_size(1) fn main() {{ {body} {COUNT_GROUP} }}",
            counter_declaration(1)
        );
        let shader = Shader {
            source,
            buffers: vec![Binding { params: Vec::new(), is_written: true }],
            bytes: 16,
        };
        let found = [self.allocate(4)?];
        let mut bytes = [0; 4];
        self.enqueue(&*self.compile_shader(&shader)?, 1, &given, &found, &[])?;
        // SAFETY: there is room for these bytes.
        unsafe { self.download(&found[0], 0..4, bytes.as_mut_ptr()) }?;
        Ok(u32::from_le_bytes(bytes))
    }

    /// Whether `fma` rounds only once. For a small `e`, `(1 + e) * (1 - e) - 1` is zero if the
    /// product is rounded first.
    fn fuses(&self, head: &str, float: &str, e: f32) -> Result<bool, Fault> {
        let body = format!(
            "let x = vec4<{float}>(bitcast<vec4<f32>>(given)); found[0] = u32(fma(x.y + x.x, x.z - x.x, x.w) < 0.0);"
        );
        Ok(self.try_out(head, &body, [e, 1.0, 1.0, -1.0].map(f32::to_bits))? == 1)
    }

    pub(super) fn probe(&mut self) -> Result<(), Fault> {
        let body =
            "var x = 0u; for (var k = 0u; k < given.x; k++) { x = (x * 31u) ^ k; } found[0] = x;";
        if self.try_out("", body, [TRIPS, 0, 0, 0])?
            != (0..TRIPS).fold(0, |x: u32, k| x.wrapping_mul(31) ^ k)
        {
            let message = format!(
                "the driver of {self} stops long loops early, so its results would be wrong"
            );
            return Err(Fault::new(FaultKind::Device, message)
                .note("Mesa's lavapipe is right from version 25 on"));
        }
        let has_f64 = self.abilities.limits.has_f64;
        self.abilities.fuses = [
            self.fuses("", "f32", 2_f32.powi(-15))?,
            has_f64 && self.fuses("enable wgpu_f64;", "f64", 2_f32.powi(-30))?,
        ];
        Ok(())
    }
}
