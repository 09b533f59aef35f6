//! Quinn tells its bytes in flight only to its congestion controller, so a wrapper around the
//! controller records them.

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
    /// Makes the same controllers as `factory`, wrapped so that they update this count.
    pub fn watch(&self, factory: Factory) -> Factory {
        Arc::new(Watched {
            inner: factory,
            flight: self.clone(),
        })
    }

    pub fn bytes(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// A controller or its factory, and the count that the controller updates.
struct Watched<T> {
    inner: T,
    flight: Flight,
}

impl ControllerFactory for Watched<Factory> {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        Box::new(Watched {
            inner: self.inner.clone().build(now, mtu),
            flight: self.flight.clone(),
        })
    }
}

impl Controller for Watched<Box<dyn Controller>> {
    fn on_sent(&mut self, now: Instant, bytes: u64, packet_number: u64) {
        self.flight.0.fetch_add(bytes, Relaxed);
        self.inner.on_sent(now, bytes, packet_number);
    }

    fn on_ack(
        &mut self,
        now: Instant,
        sent: Instant,
        bytes: u64,
        app_limited: bool,
        rtt: &RttEstimator,
    ) {
        self.inner.on_ack(now, sent, bytes, app_limited, rtt);
    }

    fn on_end_acks(
        &mut self,
        now: Instant,
        in_flight: u64,
        app_limited: bool,
        largest: Option<u64>,
    ) {
        self.flight.0.store(in_flight, Relaxed);
        self.inner.on_end_acks(now, in_flight, app_limited, largest);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persistent: bool, lost: u64) {
        self.inner.on_congestion_event(now, sent, persistent, lost);
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.inner.on_mtu_update(mtu);
    }

    fn window(&self) -> u64 {
        self.inner.window()
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Watched {
            inner: self.inner.clone_box(),
            flight: self.flight.clone(),
        })
    }

    fn initial_window(&self) -> u64 {
        self.inner.initial_window()
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self.inner.into_any()
    }
}
