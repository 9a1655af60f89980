//! Spares an overloaded server the work of splitting a request, only to refuse it.

use std::sync::atomic::{AtomicU64, Ordering};

use memchr::memmem;
use tocopo_api::Error;
use tocopo_inference::{Announcement, Overloaded};
use tocopo_rules::TaskQuery;

use crate::memory::Footprint;
use crate::service::{Service, overloaded};

/// A body up to this size is remembered, so that it gets a look at the cache if it comes again under overload.
const REMEMBERED_BYTES: usize = 16 << 10;
const REMEMBERED_BODIES: usize = 1 << 16;

pub struct Admission {
    /// The hashes of small bodies that were accepted. A new one takes the place of any other in its slot.
    accepted: Box<[AtomicU64]>,
}

/// A request that is worth splitting.
pub struct Applicant {
    hash: Option<u64>,
    _announcement: Option<Announcement<TaskQuery>>,
}

impl Admission {
    pub fn new() -> Self {
        Self {
            accepted: (0..REMEMBERED_BODIES).map(|_| AtomicU64::default()).collect(),
        }
    }

    /// Lets through what may need little of the network: a body that was accepted before, one without a function,
    /// and the review of a change.
    pub fn screen(&self, service: &Service, body: &[u8], footprint: &Footprint) -> Result<Applicant, Error> {
        let hash = (body.len() <= REMEMBERED_BYTES).then(|| xxhash_rust::xxh3::xxh3_64(body));
        let may_be_cheap = hash.is_some_and(|hash| self.slot(hash).load(Ordering::Relaxed) == hash)
            || footprint.functions == 0
            || memmem::find(body, b"\"changed_lines\"").is_some();
        let announcement =
            (!may_be_cheap).then(|| service.engine.announce(footprint.functions, footprint.bytes));
        Ok(Applicant {
            hash,
            _announcement: announcement.transpose().map_err(|Overloaded| overloaded())?,
        })
    }

    /// The engine has taken the request's functions.
    pub fn accept(&self, applicant: Applicant) {
        if let Some(hash) = applicant.hash {
            self.slot(hash).store(hash, Ordering::Relaxed);
        }
    }

    fn slot(&self, hash: u64) -> &AtomicU64 {
        &self.accepted[hash as usize % REMEMBERED_BODIES]
    }
}
