//! The client's messages that have come and are not yet handled.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use lsp_server::{Connection, Message, RequestId};

pub struct Inbox {
    receiver: Receiver<Message>,
    waiting: VecDeque<Message>,
}

/// The client has gone.
pub struct Closed;

impl Inbox {
    /// The connection reads only one message ahead. This reads them all, so a busy server never holds the editor up.
    pub fn new(connection: &Connection) -> Self {
        let (sender, receiver) = channel();
        let messages = connection.receiver.clone();
        std::thread::spawn(move || messages.iter().try_for_each(|message| sender.send(message).ok()));
        Self {
            receiver,
            waiting: VecDeque::new(),
        }
    }

    /// The next message, if one comes within `patience`.
    pub fn next(&mut self, patience: Duration) -> Result<Option<Message>, Closed> {
        match self
            .waiting
            .pop_front()
            .map_or_else(|| self.receiver.recv_timeout(patience), Ok)
        {
            Err(RecvTimeoutError::Disconnected) => Err(Closed),
            received => Ok(received.ok()),
        }
    }

    pub fn has_mail(&mut self) -> bool {
        self.waiting.extend(self.receiver.try_iter());
        !self.waiting.is_empty()
    }

    /// Whether the client has since said that it no longer wants the answer to a request.
    pub fn is_cancelled(&mut self, id: &RequestId) -> bool {
        let id = serde_json::json!(id);
        self.has_mail()
            && self.waiting.iter().any(|message| {
                matches!(message, Message::Notification(later) if later.method == "$/cancelRequest" && later.params["id"] == id)
            })
    }
}
