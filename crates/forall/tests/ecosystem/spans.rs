//! What a `tracing` subscriber sees.

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::Once;

use forall::Result;
use forall::prelude::*;
use tracing_subscriber::fmt::format::FmtSpan;

#[kernel]
fn traced(a: &mut Array<u32, 1>) {
    for x in forall(a) {
        *x += 1;
    }
}

/// A line for each span that `work` closes on this thread.
pub fn logged(work: impl FnOnce() -> Result<()>) -> Result<String> {
    thread_local!(static LOG: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    struct Writer;
    impl Write for Writer {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            LOG.with_borrow_mut(|log| log.write(bytes))
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    // One for each thread would race with other tests over which spans are enabled.
    static SUBSCRIBER: Once = Once::new();
    SUBSCRIBER.call_once(|| {
        let format = tracing_subscriber::fmt().with_span_events(FmtSpan::CLOSE);
        format.with_max_level(tracing::Level::DEBUG).with_writer(|| Writer).init();
    });
    LOG.take();
    work()?;
    Ok(String::from_utf8(LOG.take()).unwrap())
}

#[test]
fn compiling_launching_and_copying_have_spans() -> Result<()> {
    let log = logged(|| {
        for name in ["cpu", "check-gpu"] {
            let mut a = Array::from_vec(&Device::open(name)?, [1237], vec![0; 1237])?;
            traced::run(&mut a)?;
            traced::run(&mut a)?;
            assert_eq!(a.to_vec()?[0], 2);
        }
        Ok(())
    })?;
    let count = |words: &[&str]| {
        log.lines().filter(|line| words.iter().all(|word| line.contains(word))).count()
    };
    for device in [r#"device="cpu""#, r#"device="check-gpu""#] {
        assert_eq!(count(&["compile{", "traced", device, "}: forall: close"]), 1, "{log}");
        assert_eq!(
            count(&["launch{", "traced", &format!("{device}}}: forall: close")]),
            2,
            "{log}"
        );
    }
    assert_eq!(count(&["traced", "check-gpu", "compile_loop"]), 1, "{log}");
    assert_eq!(count(&[r#"copy{from="host" to="device" bytes=4948}"#]), 1, "{log}");
    assert_eq!(count(&[r#"copy{from="device" to="host" bytes=4948}"#]), 1, "{log}");
    Ok(())
}
