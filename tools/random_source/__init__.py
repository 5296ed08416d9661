"""Writes random Rust source, and checks that its kernels call what rustc calls."""
