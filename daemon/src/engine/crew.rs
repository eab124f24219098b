//! Threads for recalls that come faster than the serving thread could answer them.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::store::Store;

/// A lone request is quicker where it is: a new thread has to fill its own buffers.
const RUSH_GAP: Duration = Duration::from_millis(2);

pub struct Crew {
    store_file: PathBuf,
    places: Arc<Semaphore>,
    idle_readers: Arc<Mutex<Vec<Store>>>,
    last_arrival: Mutex<Option<Instant>>,
}

impl Crew {
    pub fn new(store_file: PathBuf) -> Self {
        Self {
            store_file,
            places: Semaphore::new(available_parallelism().map_or(1, usize::from)).into(),
            idle_readers: Arc::default(),
            last_arrival: Mutex::default(),
        }
    }

    /// Notes a request, and says whether it came on the heels of another.
    pub fn arrives_in_a_rush(&self) -> bool {
        let last = self.last_arrival.lock().replace(Instant::now());
        last.is_some_and(|last| last.elapsed() < RUSH_GAP)
    }

    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let place = self.places.clone().acquire_owned().await?;
        let (readers, idle) = (self.idle_readers.clone(), self.idle_readers.lock().pop());
        let store = idle.map_or_else(|| Store::open_for_reading(&self.store_file), Ok)?;
        let read = move || {
            let outcome = read(&store);
            readers.lock().push(store);
            drop(place);
            outcome
        };
        tokio::task::spawn_blocking(read).await.context("the read failed inside memd")?
    }
}
