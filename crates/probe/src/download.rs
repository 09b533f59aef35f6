//! One captured download that runs in the background, over the path as it is.

use std::sync::{Arc, OnceLock, mpsc};

use anyhow::{Context, Result};
use http::Method;

use crate::background::Background;
use crate::client::{Client, Connector, Control, Event};
use crate::failure::{self, Failure};
use crate::path::tcp;
use crate::{Ending, Ends, Options, Transport, Url};

/// A download that ended well.
#[derive(Debug)]
pub struct Finished {
    /// Why the download ended.
    pub ending: Ending,
    /// The connection that carried the resource.
    pub ends: Ends,
    /// That connection's headers, as a pcap file.
    pub capture: Vec<u8>,
    /// Packets that the capture lacks because the kernel dropped them.
    pub dropped: u64,
    /// The bytes of the resource that were read, with those of redirects.
    pub bytes: u64,
}

/// How far a download has come.
#[derive(Default)]
struct Stages {
    answered: OnceLock<Ends>,
    over: OnceLock<()>,
}

/// A running download, whose data is thrown away. Dropping it ends it.
pub struct Download {
    url: Url,
    control: Control,
    stages: Arc<Stages>,
    result: mpsc::Receiver<failure::Result<Finished>>,
    _background: Background,
}

impl Download {
    /// Starts fetching `url`, following redirects and using no proxy.
    pub fn start(url: &Url, options: &Options) -> Result<Self> {
        tcp::check_capabilities(false)?;
        let (control, stages) = (Control::default(), Arc::<Stages>::default());
        let connector = Connector::new(options.clone(), Transport::Tcp, 1)?;
        let mut client = Client::new(connector, url, control.clone());
        client.wire_options.capture_bytes = Some(client.budget.capture_bytes());
        let (done, result) = mpsc::channel();
        let (target, reached) = (url.parsed.clone(), stages.clone());
        let background = Background::start(Some(1))?;
        background.runtime().spawn(async move {
            let finished = fetch(client, &target, &reached).await;
            let _ = (reached.over.set(()), done.send(finished));
        });
        Ok(Self {
            url: url.clone(),
            control,
            stages,
            result,
            _background: background,
        })
    }

    /// Whether the download has ended. The connection stays open until [`Self::finish`].
    pub fn is_over(&self) -> bool {
        self.stages.over.get().is_some()
    }

    /// The connection, once the resource has begun to arrive on it.
    pub fn ends(&self) -> Option<Ends> {
        self.stages.answered.get().copied()
    }

    /// The bytes read so far.
    pub fn bytes(&self) -> u64 {
        self.control.bytes()
    }

    /// Ends the download if it still runs, and closes the connection.
    pub fn finish(self) -> Result<Finished> {
        self.control.stop.cancel();
        self.result.recv()?.context(self.url)
    }
}

async fn fetch(mut client: Client, url: &url::Url, stages: &Stages) -> failure::Result<Finished> {
    let mut reply = client.follow(Method::GET, url).await?.success()?;
    let wire = client.wire().ok_or_else(Failure::closed)?;
    let (ends, recording) = (wire.ends, wire.recording.clone());
    let _ = stages.answered.set(ends);
    let mut size = 0;
    let ending = loop {
        match client.next(&mut reply.body).await {
            Ok(Ok(Event::Data(data))) => size += data.len() as u64,
            Ok(event) => break event.map(|_| Ending::Whole(size))?,
            Err(ending) => break ending,
        }
    };
    let _ = stages.over.set(());
    client.budget.control.stop.cancelled().await;
    let wire = client.close().await.ok_or_else(Failure::closed)?;
    let dropped = wire.finish().await.map_err(Failure::local)?;
    Ok(Finished {
        ending,
        ends,
        capture: recording.map(|it| it.headers()).unwrap_or_default(),
        dropped,
        bytes: client.budget.control.bytes(),
    })
}
