//! Whole-repository reviews: how they scale, and what they do to a small request.

use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use hyper::body::Bytes;
use tocopo_api::{File, ReviewRequest};
use tocopo_rules::Task;

use super::Bench;
use crate::driver::Load;
use crate::functions;
use crate::target::Target;
use crate::workload::{TaskPool, Workload};

const REVIEW: &str = "/v1/review";
const USUAL_FILES: usize = 50;
const SMALL_REQUESTS: Load = Load::Rate(100.0);

fn body(files: &[File]) -> Result<Bytes> {
    let request = ReviewRequest {
        files: files.iter().cloned().map(Into::into).collect(),
        ..ReviewRequest::default()
    };
    Ok(serde_json::to_vec(&request)?.into())
}

impl Bench<'_> {
    /// The small request is the sample's median function, and the review is of every file in one request.
    pub(super) async fn small_during_review(&mut self) -> Result<()> {
        let (server, target) = self.start(&[])?;
        let mut snippets = functions::sample(&self.files, Task::Repair, 101)?;
        snippets.sort_by_key(|snippet| snippet.salted(0).len());
        let median = snippets.swap_remove(snippets.len() / 2);
        let workload =
            Workload::record(&target, vec![TaskPool::new(Task::Repair, 1.0, vec![median])]).await?;
        let alone = self
            .run("small, alone", &target, workload.traffic(1, 0.0), SMALL_REQUESTS)
            .await;

        let reviewer = Target::new(&server.url, REVIEW)?;
        let all = body(&self.files)?;
        let review = tokio::spawn(async move { reviewer.fetch(all).await });
        let during = self
            .run(
                "small, during a review",
                &target,
                workload.traffic(1, 0.0),
                SMALL_REQUESTS,
            )
            .await;
        ensure!(
            !review.is_finished(),
            "the review ended early ({:?}); give more sources",
            review.await?.map(drop)
        );
        review.abort();
        self.report.add_ratio(
            "p99 of a small request during a review, ms",
            during.p99(),
            "alone",
            alone.p99(),
        );
        Ok(())
    }

    /// Reviews many files, and then a tenth of them with the same spread of sizes. Each review gets a fresh
    /// server, so that nothing is cached.
    pub(super) async fn scaling(&mut self) -> Result<()> {
        let mut many = Vec::from_iter(self.files.iter().take(10 * USUAL_FILES).cloned());
        many.sort_by_key(|file| file.source.len());
        let usual = Vec::from_iter(many.iter().skip(5).step_by(10).cloned());
        ensure!(!usual.is_empty(), "there are too few files to take a tenth of");
        for (manner, per_request) in [("10 to a request", 10), ("in one request", usize::MAX)] {
            let (usual_seconds, usual_memory) = self.review(&usual, per_request).await?;
            let (many_seconds, many_memory) = self.review(&many, per_request).await?;
            let against = format!("{} files", usual.len());
            self.report.add_ratio(
                &format!("Time for ten times the files, {manner}, s"),
                many_seconds,
                &against,
                usual_seconds,
            );
            self.report.add_ratio(
                &format!("Peak memory for them, {manner}, MiB"),
                many_memory,
                &against,
                usual_memory,
            );
        }
        Ok(())
    }

    /// Gives the review's time in seconds, and the server's peak memory in MiB.
    async fn review(&self, files: &[File], per_request: usize) -> Result<(f64, f64)> {
        let bodies = files.chunks(per_request).map(body).collect::<Result<Vec<_>>>()?;
        let (server, _) = self.start(&[])?;
        let target = Target::new(&server.url, REVIEW)?;
        let start = Instant::now();
        let replies = stream::iter(bodies)
            .map(|body| target.fetch(body))
            .buffer_unordered(2);
        replies.try_for_each(async |_| Ok(())).await?;
        Ok((start.elapsed().as_secs_f64(), server.mebibytes("VmHWM")?))
    }
}
