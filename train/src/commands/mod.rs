//! The commands that take more than a call to carry out.

mod calibrate;
mod eval;
mod examples;
mod infiller;
mod report;
mod screen;
mod train;

use anyhow::Result;
use tocopo_train::torch::{DeviceChoice, Hardware, Precision};

pub use self::calibrate::Calibrate;
pub use self::eval::Eval;
pub use self::examples::Examples;
pub use self::infiller::Infiller;
pub use self::report::Report;
pub use self::screen::Screen;
pub use self::train::Train;

pub const CORPUS: &str = "work/corpus";

#[derive(clap::Args)]
struct HardwareArguments {
    #[arg(long, value_enum, default_value = "auto")]
    device: DeviceChoice,
    #[arg(long, value_enum, default_value = "auto")]
    precision: Precision,
}

impl HardwareArguments {
    fn choose(&self) -> Result<Hardware> {
        Hardware::choose(self.device, self.precision)
    }
}
