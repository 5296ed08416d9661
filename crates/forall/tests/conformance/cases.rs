/// Makes a test of each case for each device.
macro_rules! cases {
    ($($case:ident),* $(,)?) => {
        cases!(cpu = "cpu": $($case)*);
        cases!(check = "check": $($case)*);
        cases!(check_gpu = "check-gpu": $($case)*);
        #[cfg(feature = "wgpu")]
        cases!(wgpu = "wgpu": $($case)*);
        #[cfg(feature = "wgpu")]
        cases!(wgpu_minimal = "wgpu-minimal": $($case)*);
        cases!(cpu_128 = "cpu-128": $($case)*);
        cases!(cpu_512 = "cpu-512": $($case)*);
    };
    ($module:ident = $device:literal: $($case:ident)*) => {
        mod $module {$(
            #[test]
            fn $case() {
                super::$case(&forall::Device::open($device).unwrap());
            }
        )*}
    };
}
