/// Makes a test of each case for each device. A suite's `cases_without_f64!` adds `wgpu-minimal`.
macro_rules! cases {
    ($($case:ident),* $(,)?) => {
        cases!(cpu = "cpu": $($case)*);
        cases!(check = "check": $($case)*);
        cases!(cpu_128 = "cpu-128": $($case)*);
        cases!(cpu_512 = "cpu-512": $($case)*);
        cases!(check_gpu = "check-gpu": $($case)*);
        #[cfg(feature = "cuda")]
        cases!(check_cuda = "check-cuda": $($case)*);
        #[cfg(feature = "cuda")]
        cases!(cuda = "cuda": $($case)*);
        #[cfg(feature = "wgpu")]
        cases!(wgpu = "wgpu": $($case)*);
        #[cfg(feature = "wgpu")]
        cases_without_f64!($($case)*);
    };
    ($module:ident = $device:literal: $($case:ident)*) => {
        mod $module {$(
            #[test]
            fn $case() {
                let device = forall::Device::open($device).unwrap();
                // A name does not say which card or driver it was.
                println!("device: {device}");
                super::$case(&device);
            }
        )*}
    };
}
