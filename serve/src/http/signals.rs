//! What an operator can ask of the process.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    Reload,
    Terminate,
    Interrupt,
}

cfg_select! {
    unix => {
        use tokio::signal::unix::{self, SignalKind};

        pub struct Signals {
            hangup: unix::Signal,
            terminate: unix::Signal,
            interrupt: unix::Signal,
        }

        impl Signals {
            pub fn new() -> std::io::Result<Self> {
                Ok(Self {
                    hangup: unix::signal(SignalKind::hangup())?,
                    terminate: unix::signal(SignalKind::terminate())?,
                    interrupt: unix::signal(SignalKind::interrupt())?,
                })
            }

            pub async fn next(&mut self) -> Signal {
                tokio::select! {
                    _ = self.hangup.recv() => Signal::Reload,
                    _ = self.terminate.recv() => Signal::Terminate,
                    _ = self.interrupt.recv() => Signal::Interrupt,
                }
            }
        }
    }
    windows => {
        use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

        pub struct Signals {
            terminate: CtrlBreak,
            interrupt: CtrlC,
        }

        impl Signals {
            pub fn new() -> std::io::Result<Self> {
                Ok(Self { terminate: ctrl_break()?, interrupt: ctrl_c()? })
            }

            pub async fn next(&mut self) -> Signal {
                tokio::select! {
                    _ = self.terminate.recv() => Signal::Terminate,
                    _ = self.interrupt.recv() => Signal::Interrupt,
                }
            }
        }
    }
}
