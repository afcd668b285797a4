//! A thread pool that grows whenever all its threads are busy, so that a slow grammar delays no other.
//! libuv's pool has four threads, which the tokenizer and file reads need too.
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

/// llguidance recurses once for each property, rule or reference. Only the pages that are touched take memory.
const STACK_BYTES: usize = 256 << 20;
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

type Job = Box<dyn FnOnce() + Send>;

struct Queue {
    jobs: VecDeque<Job>,
    idle_threads: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { jobs: VecDeque::new(), idle_threads: 0 });
static JOB_ADDED: Condvar = Condvar::new();

pub fn run(job: impl FnOnce() + Send + 'static) {
    let mut queue = QUEUE.lock().unwrap();
    queue.jobs.push_back(Box::new(job));
    let needs_thread = queue.jobs.len() > queue.idle_threads;
    drop(queue);
    if needs_thread {
        // If the system refuses another thread, the job waits for a busy one.
        let _ = std::thread::Builder::new().name("llguidance".into()).stack_size(STACK_BYTES).spawn(work);
    } else {
        JOB_ADDED.notify_one();
    }
}

fn work() {
    loop {
        let mut queue = QUEUE.lock().unwrap();
        queue.idle_threads += 1;
        (queue, _) = JOB_ADDED.wait_timeout_while(queue, IDLE_TIMEOUT, |queue| queue.jobs.is_empty()).unwrap();
        queue.idle_threads -= 1;
        let Some(job) = queue.jobs.pop_front() else { return };
        drop(queue);
        job();
    }
}
