//! Threads for recalls that come faster than the serving thread could answer them.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::store::Store;

/// A lone request is quicker where it is: a new thread has to fill its own buffers.
const RUSH_GAP: Duration = Duration::from_millis(2);

type Job = Box<dyn FnOnce(&Store) + Send>;

pub struct Crew {
    store_file: PathBuf,
    size: usize,
    shift: Arc<Mutex<Shift>>,
}

#[derive(Default)]
struct Shift {
    last_arrival: Option<Instant>,
    waiting: VecDeque<Job>,
    at_work: usize,
    idle_readers: Vec<Store>,
}

impl Crew {
    pub fn new(store_file: PathBuf) -> Self {
        let size = available_parallelism().map_or(1, usize::from);
        Self { store_file, size, shift: Arc::default() }
    }

    /// Notes a request, and says whether it came on the heels of another.
    pub fn arrives_in_a_rush(&self) -> bool {
        let last = self.shift.lock().last_arrival.replace(Instant::now());
        last.is_some_and(|last| last.elapsed() < RUSH_GAP)
    }

    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, answer) = oneshot::channel();
        self.hand_over(Box::new(move |store| drop(sender.send(read(store)))))?;
        answer.await.context("the read failed inside memd")?
    }

    fn hand_over(&self, job: Job) -> Result<()> {
        let mut shift = self.shift.lock();
        if shift.at_work < self.size {
            let idle = shift.idle_readers.pop();
            let store = idle.map_or_else(|| Store::open_for_reading(&self.store_file), Ok)?;
            let shared = self.shift.clone();
            shift.at_work += 1;
            tokio::task::spawn_blocking(move || work(&shared, store));
        }
        shift.waiting.push_back(job);
        Ok(())
    }
}

/// It goes from job to job, since waking a thread for each would cost what a second core gains.
fn work(shift: &Mutex<Shift>, store: Store) {
    loop {
        let mut shift = shift.lock();
        let Some(job) = shift.waiting.pop_front() else {
            shift.at_work -= 1;
            return shift.idle_readers.push(store);
        };
        drop(shift);
        // Its caller hears of a panic, and the crew keeps its size.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job(&store)));
    }
}
