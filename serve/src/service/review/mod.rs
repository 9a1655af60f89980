//! `/v1/review`: the findings in whole files.

mod advice;
mod document;

use std::collections::BTreeMap;

use tocopo_api::{Error, ErrorCode, File, FileReview, Item, ModelId, ReviewRequest, ReviewResponse};
use tocopo_engine::{Job, Model, Outcome, Subject};
use tocopo_graph::Rule;
use tocopo_tasks::{Options, Task};

use self::document::Document;
use super::wire::model_id;
use super::{IsWanted, Operation, Service, still_wanted};

/// The selected rules, each with the least confidence that makes a finding.
type Thresholds = BTreeMap<Rule, f32>;

pub struct Review {
    model: ModelId,
    thresholds: Thresholds,
    files: Vec<(String, Result<Versions, Error>)>,
}

struct Versions {
    new: Document,
    /// Only the functions that have a namesake among the new ones.
    base: Option<Document>,
}

impl Operation for Review {
    type Request = ReviewRequest;
    type Response = ReviewResponse;

    fn plan(
        service: &Service,
        request: ReviewRequest,
        is_wanted: IsWanted,
    ) -> Result<(Self, Vec<Job>), Error> {
        let (model, task) = service.choose(request.model.as_deref(), &Task::REVIEWING)?;
        let thresholds = thresholds(&model, task, &request)?;
        service.check_count(request.files.len(), service.limits.items, "files")?;

        let kinds = &request.advice;
        // The reviewing model gives advice too, unless the advice's task is routed to another.
        let mut models = BTreeMap::from([(task, model.clone())]);
        for task in kinds.iter().map(|&kind| advice::task(kind)) {
            let is_own = model.tasks.contains(&task) && !service.routes.0.contains_key(task.name());
            let adviser = || service.model_for(request.model.as_deref(), task.name());
            models.insert(task, if is_own { model.clone() } else { adviser()? });
        }

        let read = |file: Item<File>| match file.0 {
            Ok(file) => (file.path.clone(), Versions::read(service, file)),
            Err(malformed) => {
                (malformed.path.unwrap_or_default(), Err(ErrorCode::InvalidInput.error(malformed.reason)))
            }
        };
        let files = request.files.into_iter().map(|file| still_wanted(is_wanted).map(|()| read(file)));
        let mut files = files.collect::<Result<Vec<_>, _>>()?;
        let versions = files.iter_mut().flat_map(|(_, versions)| versions);
        let documents: Vec<&mut Document> =
            versions.flat_map(|Versions { new, base }| [new].into_iter().chain(base)).collect();
        service.check_count(
            documents.iter().map(|document| document.functions()).sum(),
            service.limits.functions,
            "functions",
        )?;

        let options = Options { rules: Some(thresholds.keys().copied().collect()), ..Options::default() };
        let mut jobs = Vec::new();
        for document in documents {
            still_wanted(is_wanted)?;
            document.ask(kinds, |advice, source, context| {
                let task = advice.unwrap_or(task);
                let subject =
                    Subject::Function { task, source, options: Options { context, ..options.clone() } };
                jobs.push(Job { model: models[&task].clone(), subject, top_k: 1 });
            });
        }
        Ok((Self { model: model_id(&model), thresholds, files }, jobs))
    }

    fn respond(self, outcomes: Vec<Outcome>) -> Result<ReviewResponse, Error> {
        let outcomes = &mut outcomes.into_iter();
        let review = |(path, versions): (String, Result<Versions, Error>)| match versions {
            Err(error) => FileReview { path, error: Some(error), ..FileReview::default() },
            Ok(Versions { new, base }) => {
                let mut review = new.review(&path, &self.thresholds, outcomes);
                let old = base.map(|base| base.review(&path, &self.thresholds, outcomes)).unwrap_or_default();
                review.leave_out(&old.fingerprints().collect());
                review
            }
        };
        Ok(ReviewResponse { model: self.model, files: self.files.into_iter().map(review).collect() })
    }
}

fn thresholds(model: &Model, task: Task, request: &ReviewRequest) -> Result<Thresholds, Error> {
    if request.min_confidence.is_some_and(|confidence| !(0.0..=1.0).contains(&confidence)) {
        return Err(ErrorCode::InvalidRequest.error("`min_confidence` must be from 0 to 1"));
    }
    let known = task.rules();
    let parse = |name: &String| {
        known.iter().copied().find(|rule| rule.name() == name).ok_or_else(|| {
            let known = known.iter().map(|rule| rule.name()).collect::<Vec<_>>().join(", ");
            ErrorCode::UnknownRule
                .error(format!("there is no rule {name:?} in this model; its rules are {known}"))
        })
    };
    let rules: Vec<Rule> = match &request.rules {
        Some(names) => names.iter().map(parse).collect::<Result<_, _>>()?,
        None => known.iter().copied().filter(|rule| model.manifest.rule(rule.name()).default).collect(),
    };
    Ok(rules
        .into_iter()
        .map(|rule| (rule, request.min_confidence.unwrap_or(model.manifest.rule(rule.name()).threshold)))
        .collect())
}

impl Versions {
    fn read(service: &Service, file: File) -> Result<Self, Error> {
        let File { path, source, changed_lines, base_source } = file;
        if let Some([first, last]) =
            changed_lines.iter().flatten().find(|[first, last]| *first == 0 || first > last)
        {
            return Err(ErrorCode::InvalidInput
                .error(format!("[{first}, {last}] in `changed_lines` is not a range of lines from 1")));
        }
        let mut new = Document::read(service, &path, source)?;
        if let Some(ranges) = changed_lines {
            new.keep_touched(ranges);
        }
        // An old file that cannot be read had no findings.
        let mut base = base_source.and_then(|source| Document::read(service, &path, source).ok());
        if let Some(base) = &mut base {
            base.keep_namesakes(&new);
        }
        Ok(Self { new, base })
    }
}
