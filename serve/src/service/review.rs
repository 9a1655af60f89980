//! `/v1/review`: the findings in whole files. What a review means is in `tocopo_review`.

use std::collections::BTreeMap;
use std::sync::Arc;

use tocopo_api::{Error, ErrorCode, FileReview, Locator, Malformed, ModelId, ReviewRequest, ReviewResponse};
use tocopo_inference::Job;
use tocopo_review::{FilePlan, Passage, Reviewer, SecondReader, SourceFile, breadth};
use tocopo_rules::{TaskOutcome, TaskQuery};

use super::{Caller, Operation, Service, model_id};

pub struct Review {
    model: ModelId,
    reviewer: Reviewer,
    /// Each by its path.
    files: Vec<(String, Result<FilePlan, Error>)>,
}

impl Operation for Review {
    type Request = ReviewRequest;
    type Response = ReviewResponse;

    fn plan(
        service: &Service,
        request: ReviewRequest,
        caller: &Caller,
    ) -> Result<(Self, Vec<Job<TaskQuery>>), Error> {
        let (model, task) = service.reviewer(request.model.as_deref())?;
        let settings = request.settings();
        let reader = service.second_reader.clone().map(|reader| {
            Arc::new(CancellableReader {
                reader,
                caller: caller.clone(),
            }) as Arc<dyn SecondReader>
        });
        let reviewer = Reviewer::new(
            &model.manifest,
            task,
            &settings,
            service.limits.for_source(),
            reader,
        )?;
        service.check_count(request.files.len(), service.limits.items, "files")?;

        // The reviewing model gives advice too, unless the advice's task is routed to another.
        let mut models = BTreeMap::from([(task, model.clone())]);
        for task in settings.advice.iter().map(|kind| kind.task()) {
            let is_own = model.has_task(task.name()) && !service.routes.0.contains_key(task.name());
            let adviser = || service.model_for(request.model.as_deref(), task.name());
            models.insert(task, if is_own { model.clone() } else { adviser()? });
        }

        let limits = service.limits.for_source();
        let mut files = Vec::from_iter(request.files.into_iter().map(|file| file.0.map(SourceFile::from)));
        if let Some(others) = &request.project {
            service.check_count(others.len(), service.limits.items, "files in `project`")?;
            service.indexer.add_facts(
                &mut Vec::from_iter(files.iter_mut().flatten()),
                others,
                breadth(task),
                &limits,
                caller,
            )?;
        }
        let plan = |file: Result<SourceFile, Malformed>| match file {
            Ok(file) => (file.path.clone(), reviewer.plan(file).map_err(Error::from)),
            Err(malformed) => (
                malformed.path.unwrap_or_default(),
                Err(ErrorCode::InvalidInput.error(malformed.reason)),
            ),
        };
        let files = files
            .into_iter()
            .map(|file| caller.still_waits().map(|()| plan(file)));
        let mut files = files.collect::<Result<Vec<_>, _>>()?;
        let functions = files
            .iter()
            .flat_map(|(_, plan)| plan)
            .map(FilePlan::functions)
            .sum();
        service.check_count(functions, service.limits.functions, "functions")?;

        let mut jobs = Vec::with_capacity(functions);
        for plan in files.iter_mut().flat_map(|(_, plan)| plan) {
            caller.still_waits()?;
            plan.index(&|path, text| service.indexer.alone(path, text, breadth(task), &limits));
            jobs.extend(plan.queries(&reviewer).into_iter().map(|query| Job {
                model: models[&query.task].clone(),
                query: TaskQuery::Function(query),
                top_k: FilePlan::TOP_K,
            }));
        }
        Ok((
            Self {
                model: model_id(&model),
                reviewer,
                files,
            },
            jobs,
        ))
    }

    fn is_slow(&self) -> bool {
        self.reviewer.has_second_reader()
    }

    fn respond(self, outcomes: Vec<TaskOutcome>) -> Result<ReviewResponse, Error> {
        let outcomes = &mut outcomes.into_iter();
        let mut finish = |plan: FilePlan| {
            let review = plan.finish(&self.reviewer, outcomes)?;
            let locator = Locator::new(plan.texts());
            let (findings, advice) = locator.findings_and_advice(review.diagnostics);
            Ok(FileReview {
                functions: review.functions,
                findings,
                skipped: review
                    .skipped
                    .into_iter()
                    .map(|skip| locator.skipped(skip))
                    .collect(),
                advice,
                warnings: review
                    .warnings
                    .into_iter()
                    .map(|warning| locator.warning(warning))
                    .collect(),
                ..FileReview::default()
            })
        };
        let files = self
            .files
            .into_iter()
            .map(|(path, plan)| match plan.and_then(&mut finish) {
                Ok(review) => FileReview { path, ..review },
                Err(error) => FileReview {
                    path,
                    error: Some(error),
                    ..FileReview::default()
                },
            });
        Ok(ReviewResponse {
            model: self.model,
            files: files.collect(),
        })
    }
}

/// A reader that is asked nothing more once the caller has gone.
struct CancellableReader {
    reader: Arc<dyn SecondReader>,
    caller: Caller,
}

impl SecondReader for CancellableReader {
    fn name(&self) -> String {
        self.reader.name()
    }

    fn gain(&self, passage: &Passage) -> Result<f32, String> {
        self.caller.still_waits().map_err(|error| error.message)?;
        self.reader.gain(passage)
    }
}
