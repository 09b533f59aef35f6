//! Quinn tells its bytes in flight only to its congestion controller. This listens in.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use quinn_proto::RttEstimator;
use quinn_proto::congestion::{Controller, ControllerFactory};

type Factory = Arc<dyn ControllerFactory + Send + Sync>;

/// The bytes in flight at the last ACK, and those sent since.
#[derive(Clone, Default)]
pub struct Flight(Arc<AtomicU64>);

impl Flight {
    /// Makes the same controllers as `factory`, but they report here.
    pub fn watch(&self, factory: Factory) -> Factory {
        Arc::new(Watched(factory, self.clone()))
    }

    pub fn bytes(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

struct Watched<T>(T, Flight);

impl ControllerFactory for Watched<Factory> {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        Box::new(Watched(self.0.clone().build(now, mtu), self.1.clone()))
    }
}

impl Controller for Watched<Box<dyn Controller>> {
    fn on_sent(&mut self, now: Instant, bytes: u64, packet_number: u64) {
        self.1.0.fetch_add(bytes, Relaxed);
        self.0.on_sent(now, bytes, packet_number);
    }

    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, idle: bool, rtt: &RttEstimator) {
        self.0.on_ack(now, sent, bytes, idle, rtt);
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, idle: bool, largest: Option<u64>) {
        self.1.0.store(in_flight, Relaxed);
        self.0.on_end_acks(now, in_flight, idle, largest);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persistent: bool, lost: u64) {
        self.0.on_congestion_event(now, sent, persistent, lost);
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.0.on_mtu_update(mtu);
    }

    fn window(&self) -> u64 {
        self.0.window()
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Watched(self.0.clone_box(), self.1.clone()))
    }

    fn initial_window(&self) -> u64 {
        self.0.initial_window()
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self.0.into_any()
    }
}
