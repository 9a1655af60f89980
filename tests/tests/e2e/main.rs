//! End-to-end tests on the real binaries.

mod alarms;
mod graphs;
mod infiller;
mod pipeline;
mod predict;
mod review;
mod server;
mod wide;

/// The second `width` should be `height`.
const BUGGY: &str = "def resize(self, width, height):\n    self.width = width\n    self.height = width\n";
