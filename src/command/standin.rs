//! The stand-in as the shim's simulator. Neither knows of the other.

use crate::analysis::Prediction;
use crate::engine::Checker;
use crate::plan::DeviceId;
use crate::report::{DeviceTraffic, Report, Traffic};
use crate::shim::Simulator;
use crate::sim::standin;

#[derive(Debug)]
pub(super) struct StandIn;

impl Checker for StandIn {
    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        standin::read_uncounted(address, into)
    }
}

impl Simulator for StandIn {
    fn predict_next_launch(&self, kernel: u64, device: DeviceId, mut prediction: Prediction) {
        let variables = standin::image_addresses(kernel as usize, device);
        prediction.may_read.extend(variables.clone());
        prediction.may_write.extend(variables);
        standin::predict_next_launch(prediction);
    }

    fn report(&self) -> Report {
        let counted = standin::counted();
        let copied = Traffic { h2d_bytes: counted.h2d_bytes, d2h_bytes: counted.d2h_bytes };
        let device = DeviceTraffic { copied, remote_bytes: counted.remote_bytes };
        Report { device, violations: counted.violations, faults: standin::faults(), ..Report::default() }
    }
}
