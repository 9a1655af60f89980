//! A reply's body. A large one counts against the budget until it is sent, and keeps the server from stopping.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::body::{BodySize, MessageBody};
use actix_web::http::header::ContentType;
use actix_web::rt::task::JoinHandle;
use actix_web::web::Bytes;
use serde::Serialize;
use tocopo_api::{Error, ErrorCode};

use super::state::Accepted;
use crate::memory::Reservation;

/// A reply of one chunk fits the socket's buffer, and needs no watching.
const CHUNK_BYTES: usize = 64 << 10;
/// A reply that is read slower than this, on average, runs out of time.
const MIN_BYTES_PER_SECOND: f64 = 128.0 * 1024.0;

/// JSON in chunks, so that it is never copied as it grows, and is freed as it is sent.
pub struct JsonReply {
    chunks: VecDeque<Vec<u8>>,
    length: usize,
    reservation: Reservation,
    /// Why writing stopped.
    refusal: Option<Error>,
}

impl JsonReply {
    pub fn write(response: impl Serialize, reservation: Reservation) -> Result<Self, Error> {
        let mut reply = Self {
            chunks: [Vec::with_capacity(1024)].into(),
            length: 0,
            reservation,
            refusal: None,
        };
        if let Err(error) = serde_json::to_writer(&mut reply, &response) {
            return Err(reply.refusal.unwrap_or_else(|| ErrorCode::Internal.error(error)));
        }
        drop(response);
        reply
            .reservation
            .resize_to_finish(reply.length.min(reply.reservation.bytes()))?;
        Ok(reply)
    }

    /// A copy, if it is one chunk.
    pub fn if_small(&self) -> Option<Bytes> {
        (self.chunks.len() == 1).then(|| Bytes::copy_from_slice(&self.chunks[0]))
    }

    /// `patience` is the time that it gets besides that for its length.
    pub fn send(mut self, accepted: Accepted, patience: Duration) -> HttpResponse {
        let mut response = HttpResponse::Ok();
        response.content_type(ContentType::json());
        if self.chunks.len() == 1 {
            return response.body(self.chunks.pop_front().unwrap_or_default());
        }
        let length = self.length;
        let unsent = Rc::new(RefCell::new(Some((self, accepted))));
        let expiring = unsent.clone();
        // A body is not polled while its client reads nothing, so another task takes it away.
        let timer = actix_web::rt::spawn(async move {
            tokio::time::sleep(patience + Duration::from_secs_f64(length as f64 / MIN_BYTES_PER_SECOND))
                .await;
            expiring.take();
        });
        response.body(Sending {
            length,
            unsent,
            timer,
        })
    }
}

impl io::Write for JsonReply {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.chunks.back().is_none_or(|last| last.len() == CHUNK_BYTES) {
            // The response that is being written takes about as much again.
            let needed = self.reservation.bytes().max(2 * (self.length + CHUNK_BYTES));
            self.reservation
                .resize_to_finish(needed)
                .map_err(|refusal| io::Error::other(self.refusal.insert(refusal).clone()))?;
            self.chunks.push_back(Vec::with_capacity(CHUNK_BYTES));
        }
        let last = self.chunks.back_mut().expect("one was just made");
        let taken = bytes.len().min(CHUNK_BYTES - last.len());
        last.extend_from_slice(&bytes[..taken]);
        self.length += taken;
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Sending {
    length: usize,
    /// `None` once its time is up.
    unsent: Rc<RefCell<Option<(JsonReply, Accepted)>>>,
    timer: JoinHandle<()>,
}

impl MessageBody for Sending {
    type Error = io::Error;

    fn size(&self) -> BodySize {
        BodySize::Sized(self.length as u64)
    }

    fn poll_next(self: Pin<&mut Self>, _: &mut Context) -> Poll<Option<io::Result<Bytes>>> {
        Poll::Ready(match &mut *self.unsent.borrow_mut() {
            Some((reply, _)) => reply.chunks.pop_front().map(|chunk| Ok(chunk.into())),
            None => Some(Err(io::ErrorKind::TimedOut.into())),
        })
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        self.timer.abort();
        self.unsent.take();
    }
}
