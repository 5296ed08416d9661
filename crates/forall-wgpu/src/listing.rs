//! Shaders as text, with no adapter.

use forall_ir::{Fault, Function};
use naga::back::msl;

use crate::Abilities;
use crate::wgsl::{Shader, refusal, shader};

/// A module for each layout of each version of each loop, under a comment that names the loop.
fn listing(
    function: Function,
    abilities: &Abilities,
    translate: impl Fn(Shader) -> Result<String, Fault>,
) -> Result<String, Fault> {
    let mut modules = Vec::new();
    for kernel in forall_gpu::kernels(function, &abilities.limits)? {
        let (at, text) = (&kernel.function.loc, translate(shader(&kernel, abilities)?)?);
        modules.push(format!("// The loop at line {} of {:?}.\n{text}", at.line, at.file));
    }
    Ok(if modules.is_empty() {
        "// The kernel has no parallel loop.\n".to_owned()
    } else {
        modules.join("\n")
    })
}

pub fn wgsl_listing(function: Function, abilities: &Abilities) -> Result<String, Fault> {
    listing(function, abilities, |shader| Ok(shader.source))
}

/// The plan refuses `f64` first, on which naga would panic.
pub fn msl_listing(function: Function) -> Result<String, Fault> {
    listing(function, &Abilities::METAL, |shader| {
        let (module, info) = shader.parsed()?;
        let options = msl::Options {
            lang_version: (3, 1),
            zero_initialize_workgroup_memory: false,
            ..msl::Options::default()
        };
        let (text, translated) =
            msl::write_string(&module, &info, &options, &msl::PipelineOptions::default())
                .map_err(refusal)?;
        translated
            .entry_point_names
            .into_iter()
            .try_for_each(|name| name.map(drop))
            .map_err(refusal)?;
        Ok(text)
    })
}
