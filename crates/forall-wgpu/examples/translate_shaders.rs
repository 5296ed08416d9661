//! The first half of `tools/check-shaders`: translates shaders as wgpu does for Metal and for DirectX 12.
//!
//! `translate_shaders FROM TO` reads each `NAME.wgsl`, and writes `NAME.metal` and `NAME.PROFILE.hlsl`.
//! A platform gets no shader with a feature that wgpu never offers there, since forall then makes another.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::ExitCode;

use naga::back::{hlsl, msl};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// A file's extension and its text, or `None` for a shader that the platform never gets.
type Translation = Option<(String, String)>;

/// Those that an adapter has or lacks by itself, on both platforms.
const COMMON: Capabilities = Capabilities::SHADER_INT64.union(Capabilities::SUBGROUP);
const WIDE_ATOMICS: Capabilities =
    Capabilities::SHADER_INT64_ATOMIC_ALL_OPS.union(Capabilities::SHADER_INT64_ATOMIC_MIN_MAX);

fn validated(module: &naga::Module, capabilities: Capabilities) -> Option<ModuleInfo> {
    Validator::new(ValidationFlags::all(), capabilities).validate(module).ok()
}

/// For the oldest version of the language that has what the shader uses.
fn metal(module: &naga::Module) -> Outcome<Translation> {
    let versions = [((2, 3), COMMON), ((3, 0), COMMON | Capabilities::SHADER_FLOAT32_ATOMIC)];
    let Some((lang_version, info)) =
        versions.into_iter().find_map(|(version, has)| Some((version, validated(module, has)?)))
    else {
        return Ok(None);
    };
    let policy = BoundsCheckPolicy::Restrict;
    let options = msl::Options {
        lang_version,
        bounds_check_policies: BoundsCheckPolicies {
            index: policy,
            buffer: policy,
            ..Default::default()
        },
        zero_initialize_workgroup_memory: false,
        ..msl::Options::default()
    };
    let (text, written) = msl::write_string(module, &info, &options, &Default::default())?;
    written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    Ok(Some(("metal".to_owned(), text)))
}

/// For the oldest shader model that has what the shader uses.
fn direct3d(module: &naga::Module) -> Outcome<Translation> {
    let models =
        [(hlsl::ShaderModel::V6_0, COMMON), (hlsl::ShaderModel::V6_6, COMMON | WIDE_ATOMICS)];
    let Some((shader_model, info)) =
        models.into_iter().find_map(|(model, has)| Some((model, validated(module, has)?)))
    else {
        return Ok(None);
    };
    // The number of groups comes in these constants. A space of their own keeps them off the other bindings.
    let constants = hlsl::BindTarget { space: 1, ..Default::default() };
    let options = hlsl::Options {
        shader_model,
        special_constants_binding: Some(constants),
        zero_initialize_workgroup_memory: false,
        ..hlsl::Options::default()
    };
    let mut text = String::new();
    let written =
        hlsl::Writer::new(&mut text, &options, &Default::default()).write(module, &info, None)?;
    written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    Ok(Some((format!("cs_{}.hlsl", shader_model.to_str()), text)))
}

fn translate(shader: &Path, to: &Path) -> Outcome<()> {
    let module = naga::front::wgsl::parse_str(&fs::read_to_string(shader)?)?;
    Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module)?;
    for (extension, text) in [metal(&module)?, direct3d(&module)?].into_iter().flatten() {
        fs::write(to.join(shader.file_name().ok_or("no name")?).with_extension(extension), text)?;
    }
    Ok(())
}

fn main() -> Outcome<ExitCode> {
    let args: Vec<String> = std::env::args().collect();
    let [_, from, to] = &args[..] else {
        return Err("usage: translate_shaders FROM TO".into());
    };
    let mut status = ExitCode::SUCCESS;
    for entry in fs::read_dir(from)? {
        let shader = entry?.path();
        if let Err(error) = translate(&shader, Path::new(to)) {
            eprintln!("naga refuses {}: {error}", shader.display());
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}
