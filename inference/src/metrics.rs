//! The engine's Prometheus metrics.

use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry,
    exponential_buckets,
};

#[derive(Clone)]
pub struct Metrics {
    /// The server adds its own metrics to this.
    pub registry: Registry,
    pub stages: Stages,
    pub(crate) batch_functions: Histogram,
    pub(crate) nodes: IntCounter,
    pub(crate) padding: IntCounter,
    pub(crate) queue_depth: IntGauge,
    pub(crate) dropped: IntCounter,
    pub(crate) failed: IntCounter,
    pub hits: IntCounter,
    pub(crate) joins: IntCounter,
    pub(crate) misses: IntCounter,
}

/// The time that each stage of a request takes.
#[derive(Clone)]
pub struct Stages {
    pub split: Histogram,
    pub(crate) parse: Histogram,
    pub(crate) graph: Histogram,
    pub(crate) queue: Histogram,
    pub(crate) infer: Histogram,
    pub respond: Histogram,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let histogram = |name, help, buckets: prometheus::Result<Vec<f64>>| {
            buckets.map(|buckets| HistogramOpts::new(name, help).buckets(buckets))
        };
        let stages = histogram(
            "tocopo_stage_seconds",
            "Time spent in each stage.",
            exponential_buckets(5e-5, 3.0, 13),
        )?;
        let batches = histogram(
            "tocopo_batch_functions",
            "Functions in each batch.",
            exponential_buckets(1.0, 2.0, 8),
        )?;
        let nodes = Opts::new(
            "tocopo_batch_nodes_total",
            "Nodes sent to the model: real ones, and padding.",
        );
        let lookups = Opts::new(
            "tocopo_cache_lookups_total",
            "Functions by result: hit, joined (equal work was in flight) or miss.",
        );
        let nodes = register(&registry, IntCounterVec::new(nodes, &["kind"])?)?;
        let lookups = register(&registry, IntCounterVec::new(lookups, &["result"])?)?;
        let stages = register(&registry, HistogramVec::new(stages, &["stage"])?)?;
        let [split, parse, graph, queue, infer, respond] =
            ["split", "parse", "graph", "queue", "infer", "respond"]
                .map(|name| stages.with_label_values(&[name]));
        Ok(Self {
            stages: Stages {
                split,
                parse,
                graph,
                queue,
                infer,
                respond,
            },
            dropped: register(
                &registry,
                IntCounter::new(
                    "tocopo_dropped_functions_total",
                    "Functions dropped because nobody waited any more.",
                )?,
            )?,
            failed: register(
                &registry,
                IntCounter::new(
                    "tocopo_failed_functions_total",
                    "Functions that got the error `internal`.",
                )?,
            )?,
            batch_functions: register(&registry, Histogram::with_opts(batches)?)?,
            nodes: nodes.with_label_values(&["real"]),
            padding: nodes.with_label_values(&["padding"]),
            queue_depth: register(
                &registry,
                IntGauge::new("tocopo_queue_depth", "Functions accepted and not yet answered.")?,
            )?,
            hits: lookups.with_label_values(&["hit"]),
            joins: lookups.with_label_values(&["joined"]),
            misses: lookups.with_label_values(&["miss"]),
            registry,
        })
    }

    pub fn register<C: Collector + Clone + 'static>(&self, collector: C) -> prometheus::Result<C> {
        register(&self.registry, collector)
    }
}

fn register<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}
