//! Progress on stderr: a bar on a terminal, a few plain lines anywhere else.

use std::io::Write;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Shorter jobs are over before a percentage would help.
const QUIET_SECONDS: u64 = 5;

pub struct Progress {
    bar: ProgressBar,
    quarters_reported: u64,
}

impl Progress {
    pub fn bytes(task: &str, total: Option<u64>) -> Self {
        Self::new(task, total, "{bytes}/{total_bytes}")
    }

    pub fn items(task: &str, total: usize) -> Self {
        Self::new(task, Some(total as u64), "{human_pos}/{human_len}")
    }

    fn new(task: &str, total: Option<u64>, counter: &str) -> Self {
        let template = format!("{{msg}} {{wide_bar}} {counter}, {{eta}} left");
        let bar = total
            .map_or_else(ProgressBar::no_length, ProgressBar::new)
            .with_style(ProgressStyle::with_template(&template).expect("the template is fixed"))
            .with_message(task.to_owned())
            .with_finish(ProgressFinish::AndClear);
        if bar.is_hidden() {
            note(task);
        }
        Self { bar, quarters_reported: 0 }
    }

    pub fn reach(&mut self, done: u64) {
        self.bar.set_position(done);
        let quarters = (done * 4).checked_div(self.bar.length().unwrap_or(0));
        let quarters = quarters.unwrap_or(0);
        if self.bar.is_hidden() && quarters > self.quarters_reported {
            self.quarters_reported = quarters;
            if self.bar.elapsed().as_secs() >= QUIET_SECONDS {
                note(&format!("  {}%", quarters * 25));
            }
        }
    }
}

/// Prints a line. A closed stderr is no reason to lose minutes of work.
pub fn note(line: &str) {
    if !cfg!(test) {
        let _ = writeln!(std::io::stderr(), "{line}");
    }
}
