//! The ways to fill a hole that an evaluation sets side by side.

use std::num::{NonZeroU8, NonZeroU16};
use std::sync::Arc;

use anyhow::{Context, Result};
use tocopo_generate::{Filling, Format, GeneratorOptions, Infill, InfillError, Infiller, Sampling, Strategy};

use crate::{Report, Session};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
enum Method {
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
    methods: Vec<Method>,
    /// How many fillings reranking chooses among. The other methods are greedy.
    #[arg(long, value_name = "N", default_value = "10")]
    candidates: NonZeroU8,
    /// The most tokens in a fill.
    #[arg(long, value_name = "N", default_value = "128")]
    max_tokens: NonZeroU16,
    #[command(flatten, next_help_heading = "Generator")]
    generator: GeneratorOptions,
}

pub struct Methods {
    infiller: Infiller,
    methods: Vec<Method>,
    request: Infill,
}

impl From<Format> for Method {
    fn from(format: Format) -> Self {
        match format {
            Format::Masks => Self::Masks,
            Format::Psm => Self::Psm,
            Format::Spm => Self::Spm,
        }
    }
}

impl Method {
    fn request(self, common: &Infill) -> Infill {
        let (strategy, format) = match self {
            Self::LeftToRight => (Strategy::LeftToRight, None),
            Self::Reranking => (Strategy::Reranking, None),
            Self::Masks => (Strategy::CausalMasking, Some(Format::Masks)),
            Self::Psm => (Strategy::CausalMasking, Some(Format::Psm)),
            Self::Spm => (Strategy::CausalMasking, Some(Format::Spm)),
        };
        Infill {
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
    pub fn open(&self, session: &Session) -> Result<Methods> {
        let generator = Arc::new(session.generator(&self.generator)?);
        let infiller = Infiller {
            generator,
            sentinels: self.generator.sentinels()?,
        };
        let mut methods = self.methods.clone();
        if methods.is_empty() {
            methods = vec![Method::LeftToRight, Method::Reranking];
            methods.extend(infiller.sentinels.formats().into_iter().map(Method::from));
        }
        methods.sort();
        methods.dedup();
        let sampling = Sampling {
            seed: session.options.seed.into(),
            ..Sampling::greedy(self.max_tokens.get().into())
        };
        let request = Infill {
            candidates: self.candidates.get().into(),
            ..Infill::new(Strategy::LeftToRight, sampling)
        };
        Ok(Methods {
            infiller,
            methods,
            request,
        })
    }
}

impl Methods {
    pub fn generator_name(&self) -> String {
        self.infiller.generator.name()
    }

    /// Each method's best fill of one hole.
    pub fn fills(
        &self,
        fill: impl Fn(&Infiller, Infill) -> Result<Vec<Filling>, InfillError>,
    ) -> Result<Vec<String>> {
        let best = |method: &Method| {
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
        report: &mut Report,
        measures: [&str; N],
        marks: &[Vec<[f64; N]>],
    ) {
        for (column, measure) in measures.iter().enumerate() {
            let name = |method: &Method| format!("{measure}, {}", <&str>::from(method));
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
