//! `/v1/infill`: the holes that a request names, and how to fill them.

use std::num::NonZeroUsize;

use tocopo_api::{
    Error, ErrorCode, InfillFormat, InfillRequest, InfillResponse, InfillResult, InfillStrategy,
    InfillTarget, Locator,
};
use tocopo_generate::{
    Filling, FunctionHole, FunctionPart, InfillError, InfillOptions, Infiller, Sampling, SentinelFormat,
    Strategy,
};
use tocopo_graph::QueryError;
use tocopo_python::{Definition, Module};

use super::Service;

const MARKER: &str = "__HOLE__";
const MAX_HOLES: usize = 16;
const MAX_SAMPLES: u32 = 32;
const MAX_TOKENS: u32 = 2048;
const MAX_STOPS: usize = 8;

enum Holes {
    /// The text around them.
    Marked(Vec<String>),
    Part(FunctionHole),
}

impl Service {
    /// The inner error is the generator's own. Only its outermost message is free of source.
    pub(crate) fn infill(
        &self,
        infiller: &Infiller,
        request: &InfillRequest,
    ) -> Result<anyhow::Result<InfillResponse>, Error> {
        self.check_count(request.source.len(), self.limits.file_bytes, "bytes of source")?;
        let strategy = request.strategy.unwrap_or(match infiller.best_strategy() {
            Strategy::CausalMasking => InfillStrategy::CausalMasking,
            _ => InfillStrategy::LeftToRight,
        });
        let settings = settings(request, strategy)?;
        let holes = self.holes(request)?;
        let (pieces, fillings) = match &holes {
            Holes::Marked(pieces) => (&pieces[..], infiller.infill(pieces, &settings)),
            Holes::Part(blank) => (&blank.pieces[..], blank.fill(infiller, settings)),
        };
        let fillings = match fillings {
            Ok(fillings) => fillings,
            Err(InfillError::Generator(error)) => return Ok(Err(error)),
            Err(error @ (InfillError::NoSentinels | InfillError::NoFormat(_))) => {
                return Err(ErrorCode::UnsupportedStrategy.error(error));
            }
            Err(error) => return Err(ErrorCode::InvalidHole.error(error)),
        };
        let result = |filling: Filling| InfillResult {
            source: filling.text(pieces),
            fills: filling.fills,
            log_probability: filling.log_probability,
            truncated: !filling.is_whole,
        };
        let results = fillings.into_iter().map(result).collect();
        Ok(Ok(InfillResponse {
            generator: infiller.generator.name(),
            strategy,
            results,
        }))
    }

    fn holes(
        &self,
        InfillRequest {
            source,
            marker,
            target,
            line,
            ..
        }: &InfillRequest,
    ) -> Result<Holes, Error> {
        let part = match target {
            Some(InfillTarget::Docstring) => FunctionPart::Docstring,
            Some(InfillTarget::ReturnType) => FunctionPart::ReturnType,
            None => return marked(source, marker.as_deref().unwrap_or(MARKER)),
        };
        let module = Module::split(source);
        let locator = Locator::of_text(source);
        let is_named = |Definition { span, .. }: &&Definition| {
            line.is_none_or(|line| {
                (locator.lines(None).line(span.start)..=locator.lines(None).line(span.end)).contains(&line)
            })
        };
        let missing = || ErrorCode::NoFunction.error("there is no function there");
        let definition = module.definitions.iter().find(is_named).ok_or_else(missing)?;
        let blank = FunctionHole::new(part, source, definition, self.parse_deadline());
        blank
            .map(Holes::Part)
            .map_err(|fault| locator.error(None, definition.span.start, &QueryError::Input(fault.into())))
    }
}

fn marked(source: &str, marker: &str) -> Result<Holes, Error> {
    require(!marker.is_empty(), "`marker` is empty")?;
    match source.matches(marker).count() {
        1..=MAX_HOLES => Ok(Holes::Marked(source.split(marker).map(String::from).collect())),
        count => Err(ErrorCode::InvalidHole.error(format!(
            "the source has {marker:?} {count} times, and must have it 1 to {MAX_HOLES} times"
        ))),
    }
}

fn settings(request: &InfillRequest, strategy: InfillStrategy) -> Result<InfillOptions, Error> {
    let bounded = |name, value: u32, most| {
        require(
            (1..=most).contains(&value),
            &format!("`{name}` must be from 1 to {most}"),
        )
        .map(|()| value as usize)
    };
    let count = bounded("count", request.count.unwrap_or(1), MAX_SAMPLES)?;
    let temperature = request.temperature.unwrap_or(if count > 1 { 0.8 } else { 0.0 });
    require(
        (0.0..=2.0).contains(&temperature),
        "`temperature` must be from 0 to 2",
    )?;
    let are_stops_usable = request.stop.len() <= MAX_STOPS && !request.stop.contains(&String::new());
    require(
        are_stops_usable,
        &format!("`stop` may have {MAX_STOPS} texts, and no empty one"),
    )?;
    if request.format.is_some() && strategy != InfillStrategy::CausalMasking {
        return Err(ErrorCode::UnsupportedStrategy.error("`format` is only for causal masking"));
    }
    let lines = request
        .max_lines
        .map(|lines| bounded("max_lines", lines, MAX_TOKENS))
        .transpose()?;
    Ok(InfillOptions {
        strategy: match strategy {
            InfillStrategy::CausalMasking => Strategy::CausalMasking,
            InfillStrategy::LeftToRight => Strategy::LeftToRight,
            InfillStrategy::Reranking => Strategy::Reranking,
        },
        format: request.format.map(|format| match format {
            InfillFormat::Masks => SentinelFormat::Masks,
            InfillFormat::Psm => SentinelFormat::Psm,
            InfillFormat::Spm => SentinelFormat::Spm,
        }),
        sampling: Sampling {
            count,
            max_tokens: bounded("max_tokens", request.max_tokens.unwrap_or(128), MAX_TOKENS)?,
            temperature,
            top_p: 0.95,
            stop: request.stop.clone(),
            seed: request.seed.unwrap_or(0).into(),
        },
        lines: lines.and_then(NonZeroUsize::new),
        whole_lines: false,
        candidates: bounded("candidates", request.candidates.unwrap_or(10), MAX_SAMPLES)?,
    })
}

fn require(holds: bool, otherwise: &str) -> Result<(), Error> {
    if holds {
        Ok(())
    } else {
        Err(ErrorCode::InvalidRequest.error(otherwise))
    }
}
