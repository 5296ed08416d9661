//! What rustc says of kernels that cannot work. `TRYBUILD=overwrite` rewrites the expected texts.

#[test]
fn refusals_point_at_their_cause() {
    trybuild::TestCases::new().compile_fail("cases/*.rs");
}
