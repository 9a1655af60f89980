//! The ways to fill a hole that an evaluation sets side by side.

use std::num::{NonZeroU8, NonZeroU16};
use std::sync::Arc;

use anyhow::{Context, Result};
use tocopo_generate::{
    Filling, GeneratorOptions, InfillError, InfillOptions, Infiller, Sampling, SentinelFormat, Strategy,
};

use crate::{BenchmarkReport, EvaluationSession};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
enum InfillMethod {
    LeftToRight,
    Reranking,
    /// Causal masking, in InCoder's format.
    Masks,
    Psm,
    Spm,
}

#[derive(clap::Args)]
pub struct MethodOptions {
    /// What to compare, with commas between [default: all that the model can do]
    #[arg(long, value_delimiter = ',')]
    methods: Vec<InfillMethod>,
    /// How many fillings reranking chooses among. The other methods are greedy.
    #[arg(long, value_name = "N", default_value = "10")]
    candidates: NonZeroU8,
    /// The most tokens in a fill.
    #[arg(long, value_name = "N", default_value = "128")]
    max_tokens: NonZeroU16,
    #[command(flatten, next_help_heading = "Generator")]
    generator: GeneratorOptions,
}

pub struct MethodComparison {
    infiller: Infiller,
    methods: Vec<InfillMethod>,
    request: InfillOptions,
}

impl From<SentinelFormat> for InfillMethod {
    fn from(format: SentinelFormat) -> Self {
        match format {
            SentinelFormat::Masks => Self::Masks,
            SentinelFormat::Psm => Self::Psm,
            SentinelFormat::Spm => Self::Spm,
        }
    }
}

impl InfillMethod {
    fn request(self, common: &InfillOptions) -> InfillOptions {
        let (strategy, format) = match self {
            Self::LeftToRight => (Strategy::LeftToRight, None),
            Self::Reranking => (Strategy::Reranking, None),
            Self::Masks => (Strategy::CausalMasking, Some(SentinelFormat::Masks)),
            Self::Psm => (Strategy::CausalMasking, Some(SentinelFormat::Psm)),
            Self::Spm => (Strategy::CausalMasking, Some(SentinelFormat::Spm)),
        };
        InfillOptions {
            strategy,
            format,
            ..common.clone()
        }
    }

    fn baselines(self) -> &'static [Self] {
        match self {
            Self::Masks => &[Self::LeftToRight, Self::Reranking],
            Self::Spm => &[Self::LeftToRight, Self::Psm],
            _ => &[Self::LeftToRight],
        }
    }
}

impl MethodOptions {
    pub fn open(&self, session: &EvaluationSession) -> Result<MethodComparison> {
        let generator = Arc::new(session.generator(&self.generator)?);
        let infiller = Infiller {
            generator,
            sentinels: self.generator.sentinels()?,
        };
        let mut methods = self.methods.clone();
        if methods.is_empty() {
            methods = vec![InfillMethod::LeftToRight, InfillMethod::Reranking];
            methods.extend(infiller.sentinels.formats().into_iter().map(InfillMethod::from));
        }
        methods.sort();
        methods.dedup();
        let sampling = Sampling {
            seed: session.options.seed.into(),
            ..Sampling::greedy(self.max_tokens.get().into())
        };
        let request = InfillOptions {
            candidates: self.candidates.get().into(),
            ..InfillOptions::new(Strategy::LeftToRight, sampling)
        };
        Ok(MethodComparison {
            infiller,
            methods,
            request,
        })
    }
}

impl MethodComparison {
    pub fn generator_name(&self) -> String {
        self.infiller.generator.name()
    }

    /// Each method's best fill of one hole.
    pub fn fills(
        &self,
        fill: impl Fn(&Infiller, InfillOptions) -> Result<Vec<Filling>, InfillError>,
    ) -> Result<Vec<String>> {
        let best = |method: &InfillMethod| {
            let fillings = fill(&self.infiller, method.request(&self.request))?;
            Ok(fillings
                .first()
                .context("the generator wrote nothing")?
                .fills
                .concat())
        };
        self.methods.iter().map(best).collect()
    }

    /// Adds a row for each measure and method. `marks` is by problem, then by method, then by measure.
    pub fn add_rows<const N: usize>(
        &self,
        report: &mut BenchmarkReport,
        measures: [&str; N],
        marks: &[Vec<[f64; N]>],
    ) {
        for (column, measure) in measures.iter().enumerate() {
            let name = |method: &InfillMethod| format!("{measure}, {}", <&str>::from(method));
            for (row, method) in self.methods.iter().enumerate() {
                let baselines = Vec::from_iter(method.baselines().iter().map(name));
                let baselines = Vec::from_iter(baselines.iter().map(String::as_str));
                report.add(
                    &name(method),
                    marks.iter().map(|marks| marks[row][column]),
                    &baselines,
                );
            }
        }
    }
}
