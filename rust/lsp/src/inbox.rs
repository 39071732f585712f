//! Reads the editor's messages ahead of the server, so that typing cancels an outdated analysis.

use cudaxform_driver::Progress;
use lsp_server::Message;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

/// The number of queued messages that make the work in progress useless.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<AtomicUsize>);

impl Progress for Cancellation {
    fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::SeqCst) > 0
    }
}

pub struct Inbox {
    receiver: Receiver<Message>,
    pub cancellation: Cancellation,
}

fn count_cancellations(message: &Message) -> usize {
    usize::from(match message {
        Message::Notification(notification) => notification.method == "textDocument/didChange",
        Message::Request(request) => request.method == "shutdown",
        Message::Response(_) => false,
    })
}

impl Inbox {
    pub fn start(messages: impl IntoIterator<Item = Message> + Send + 'static) -> Inbox {
        let ((sender, receiver), cancellation) = (mpsc::channel(), Cancellation::default());
        let counter = cancellation.0.clone();
        std::thread::spawn(move || {
            messages.into_iter().try_for_each(|message| {
                counter.fetch_add(count_cancellations(&message), Ordering::SeqCst);
                sender.send(message).ok()
            })
        });
        Inbox { receiver, cancellation }
    }

    pub fn receive_message(&self, timeout: Duration) -> Result<Message, RecvTimeoutError> {
        let message = self.receiver.recv_timeout(timeout)?;
        self.cancellation.0.fetch_sub(count_cancellations(&message), Ordering::SeqCst);
        Ok(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use lsp_server::Notification;

    #[test]
    fn a_change_cancels_work_until_the_server_has_received_it() {
        let (sender, receiver) = mpsc::sync_channel(0);
        let inbox = Inbox::start(receiver);
        // The third send returns only after the second message has been counted.
        for method in ["textDocument/didOpen", "textDocument/didChange", "textDocument/didSave"] {
            sender.send(Notification::new(method.to_owned(), ()).into()).unwrap();
        }
        let states = [(); 3].map(|()| {
            inbox.receive_message(Duration::MAX).unwrap();
            inbox.cancellation.is_cancelled()
        });
        assert_eq!(states, [true, false, false]);
    }
}
