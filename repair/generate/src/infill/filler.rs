//! Fills holes one after another, in one layout.

use super::stop_condition::StopCondition;
use super::{Filling, InfillError, InfillOptions, Infiller, healing, interleave, window};
use crate::escape::TokenEscaper;
use crate::sentinels::PromptLayout;
use crate::{Completion, Sampling, cut_at_stops};

pub struct HoleFiller<'a> {
    pub infiller: &'a Infiller,
    pub request: &'a InfillOptions,
    pub layout: PromptLayout<'a>,
    pub escaper: &'a TokenEscaper,
    pub pieces: &'a [String],
}

impl HoleFiller<'_> {
    /// The first hole is sampled `sampling.count` times, and each sample goes on by itself.
    pub fn fill(&self, sampling: &Sampling) -> Result<Vec<Filling>, InfillError> {
        let mut fillings = vec![Filling {
            fills: Vec::new(),
            log_probability: Some(0.0),
            is_whole: true,
        }];
        let mut sampling = sampling.clone();
        for _ in 1..self.pieces.len() {
            for filling in std::mem::take(&mut fillings) {
                let completions = self.fill_next(&filling.fills, &sampling)?;
                fillings.extend(completions.into_iter().map(|completion| filling.with(completion)));
                sampling.seed = sampling.seed.wrapping_add(1);
            }
            sampling.count = 1;
        }
        Ok(fillings)
    }

    fn fill_next(&self, fills: &[String], sampling: &Sampling) -> Result<Vec<Completion>, InfillError> {
        let Infiller { generator, sentinels } = self.infiller;
        let stop_condition = match self.layout {
            PromptLayout::LeftOnly => StopCondition::before(&self.pieces[fills.len() + 1], self.request),
            _ => StopCondition::from_request(self.request),
        };
        let stops = stop_condition.stops().map(|stop| self.escaper.escape(&stop));
        let sampling = Sampling {
            max_tokens: sampling.max_tokens.min(generator.context() / 2),
            stop: stops.chain(sentinels.stops().cloned()).collect(),
            ..sampling.clone()
        };
        let prompt = self.prompt(fills, generator.context() - sampling.max_tokens)?;
        let mut completions = if self.layout.ends_with_prefix() {
            healing::complete(&**generator, &prompt, &sampling)?
        } else {
            generator.complete(&prompt, &sampling)?
        };
        for completion in &mut completions {
            cut_at_stops(completion, sentinels.stops());
            let text = self.escaper.unescape(&completion.text);
            let (fill, is_whole) = stop_condition.cut(&text);
            completion.text = fill.into();
            completion.is_whole |= is_whole;
            if self.request.whole_lines && !fill.ends_with('\n') {
                completion.text.push('\n');
            }
        }
        Ok(completions)
    }

    fn prompt(&self, fills: &[String], budget: usize) -> Result<String, InfillError> {
        let (left, right) = self.pieces.split_at(fills.len() + 1);
        let sides = [interleave(left, fills), right.concat()];
        let pieces = if let PromptLayout::Masks(_) = self.layout {
            self.pieces
        } else {
            &sides
        };
        let escaped = |texts: &[String]| {
            texts
                .iter()
                .map(|text| self.escaper.escape(text))
                .collect::<Vec<_>>()
        };
        let prompt = |pieces: &[String]| {
            let pieces = escaped(pieces);
            match self.layout {
                PromptLayout::Masks(masks) => masks.prompt(&pieces, &escaped(fills)),
                PromptLayout::Template(template) => template.prompt(&pieces[0], &pieces[1]),
                PromptLayout::LeftOnly => pieces[0].clone(),
            }
        };
        Ok(prompt(&window::fit(
            &*self.infiller.generator,
            pieces,
            budget,
            prompt,
        )?))
    }
}
