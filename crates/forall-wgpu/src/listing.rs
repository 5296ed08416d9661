//! Generates the shaders of a function as WGSL or Metal source text, without opening an adapter.

use forall_gpu::listing;
use forall_ir::{Fault, Function};
use naga::back::msl;

use crate::Abilities;
use crate::wgsl::{refusal, shader};

pub fn wgsl_listing(function: Function, abilities: &Abilities) -> Result<String, Fault> {
    listing(function, &abilities.limits, |kernel| Ok(shader(kernel, abilities)?.source))
}

/// naga would panic on `f64` in Metal, but the plan refuses it before that.
pub fn msl_listing(function: Function) -> Result<String, Fault> {
    listing(function, &Abilities::METAL.limits, |kernel| {
        let (module, info) = shader(kernel, &Abilities::METAL)?.parsed()?;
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
