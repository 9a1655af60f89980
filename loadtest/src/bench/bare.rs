//! The baseline for throughput: ONNX Runtime alone, on tensors that are already packed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use tocopo_inference::{Device, EngineError, EngineSettings, MIN_BEAM, Runtime, Sessions};
use tocopo_manifest::Architecture;
use tocopo_models::bundle::Bundle;
use tocopo_models::feed::Feed;
use tocopo_models::{Backend, Encoded, SearchInput, Vocabulary, search};
use tocopo_python::Function;
use tocopo_rules::{TaskOptions, TaskReader};

use crate::workload::TaskPool;

/// A pool's functions as the model reads them.
pub fn encode(pool: &TaskPool, vocabulary: &Vocabulary) -> Result<Vec<(Encoded, Box<dyn TaskReader>)>> {
    let inputs = pool.snippets.iter().map(|snippet| {
        let input = pool
            .task
            .build_input(Function::parse(&snippet.salted(0))?, &TaskOptions::default())?;
        Ok((vocabulary.encode(&input.graph), input.reader))
    });
    inputs.collect()
}

/// The multiplications and additions in the encoder's matrix products. The decoder's are left out.
pub fn flops(architecture: &Architecture, nodes: usize) -> usize {
    let &Architecture {
        width,
        feed_forward,
        encoder_layers,
        decoder_layers,
        ..
    } = architecture;
    let layer = 4 * width * width + 2 * width * feed_forward + 2 * nodes * width;
    2 * nodes * (encoder_layers * layer + decoder_layers * 2 * width * width)
}

/// One batch's feeds: the encoder's, and then one for each pass of the decoder.
type Feeds = Vec<Feed>;

pub struct BareLoop {
    batches: Vec<Feeds>,
    functions: usize,
}

impl BareLoop {
    /// Batches the functions by length, which is the best that a server could do, and records the tensors
    /// that a search feeds to the model.
    pub fn record(bundle: &Bundle, pool: &TaskPool) -> Result<Self> {
        let sessions = Sessions::new(&Runtime::load(None)?, bundle, Device::Cpu)?;
        let mut recorder = FeedRecorder {
            sessions,
            batches: Vec::new(),
        };
        let mut inputs = encode(pool, &bundle.vocabulary)?;
        inputs.sort_by_key(|(graph, _)| std::cmp::Reverse(graph.nodes()));
        let queries = Vec::from_iter(inputs.iter().map(|(graph, reader)| SearchInput {
            graph,
            grammar: &**reader,
            beam: MIN_BEAM,
        }));
        let mut rest = &queries[..];
        while let Some(longest) = rest.first() {
            let capacity = EngineSettings::default().batch_nodes / longest.graph.nodes();
            let batch;
            (batch, rest) = rest.split_at(capacity.clamp(1, rest.len()));
            search(&mut recorder, batch)?;
        }
        Ok(Self {
            batches: recorder.batches,
            functions: queries.len(),
        })
    }

    /// Functions a second on all cores, over whole rounds of the batches.
    pub fn run(&self, bundle: &Bundle, device: Device, time: Duration) -> Result<f64> {
        let open = |_| Sessions::new(&Runtime::load(None)?, bundle, device);
        let mut workers = (0..EngineSettings::default().workers.get())
            .map(open)
            .collect::<Result<Vec<_>, _>>()?;
        self.round(&mut workers)?;
        let start = Instant::now();
        let mut rounds = 0;
        while start.elapsed() < time {
            self.round(&mut workers)?;
            rounds += 1;
        }
        Ok((rounds * self.functions) as f64 / start.elapsed().as_secs_f64())
    }

    /// The longest batches come first, so the workers finish together.
    fn round(&self, workers: &mut [Sessions]) -> Result<(), EngineError> {
        let next = AtomicUsize::new(0);
        let work = |sessions: &mut Sessions| {
            while let Some(feeds) = self.batches.get(next.fetch_add(1, Ordering::Relaxed)) {
                let memory = sessions.encode(&feeds[0])?;
                feeds[1..]
                    .iter()
                    .try_for_each(|feed| sessions.decode(&memory, feed).map(drop))?;
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads = Vec::from_iter(workers.iter_mut().map(|sessions| scope.spawn(|| work(sessions))));
            threads.into_iter().try_for_each(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })
    }
}

struct FeedRecorder {
    sessions: Sessions,
    batches: Vec<Feeds>,
}

impl Backend for FeedRecorder {
    type Memory = <Sessions as Backend>::Memory;
    type Error = EngineError;

    fn vocabulary(&self) -> Arc<Vocabulary> {
        self.sessions.vocabulary()
    }

    fn architecture(&self) -> Architecture {
        self.sessions.architecture()
    }

    fn encode(&mut self, feed: &Feed) -> Result<Self::Memory, EngineError> {
        self.batches.push(vec![feed.clone()]);
        self.sessions.encode(feed)
    }

    fn decode(&mut self, memory: &Self::Memory, feed: &Feed) -> Result<Vec<f32>, EngineError> {
        self.batches
            .last_mut()
            .expect("a search encodes first")
            .push(feed.clone());
        self.sessions.decode(memory, feed)
    }
}
