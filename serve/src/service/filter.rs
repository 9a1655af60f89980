//! What a review's request wants left out: the files that its settings exclude, and the findings in its baseline.

use std::collections::HashSet;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use tocopo_api::{Error, ErrorCode, ReviewRequest};
use tocopo_review::Diagnostic;

/// Of the settings and of the baseline.
const FORMAT: u32 = 1;
const MAX_PATTERN_BYTES: usize = 16 << 10;
/// A longer path is in no file system, and each of its folders would be matched against every pattern.
const MAX_PATH_BYTES: usize = 4096;

pub struct Filter {
    excluded: Gitignore,
    accepted: HashSet<String>,
}

impl Filter {
    pub fn take_from(request: &mut ReviewRequest) -> Result<Self, Error> {
        let refuse = |field: &str, reason: &dyn std::fmt::Display| {
            ErrorCode::InvalidRequest.error(format!("cannot use `{field}`: {reason}"))
        };
        let settings = request.settings.clone().unwrap_or_default();
        let baseline = request.baseline.take();
        for (field, format) in [
            ("settings", settings.format),
            ("baseline", baseline.as_ref().map(|baseline| baseline.format)),
        ] {
            tocopo_storage::check_format(format.unwrap_or(1), FORMAT)
                .map_err(|error| refuse(field, &error))?;
        }
        if settings
            .exclude
            .iter()
            .map(|pattern| pattern.len() + 1)
            .sum::<usize>()
            > MAX_PATTERN_BYTES
        {
            return Err(refuse(
                "settings",
                &format!("`exclude` has over {MAX_PATTERN_BYTES} bytes"),
            ));
        }
        let mut patterns = GitignoreBuilder::new("");
        for pattern in &settings.exclude {
            let pattern = if pattern.starts_with("./") {
                &pattern[1..]
            } else {
                pattern
            };
            patterns
                .add_line(None, pattern)
                .map_err(|error| refuse("settings", &error))?;
        }
        let accepted = baseline.into_iter().flat_map(|baseline| baseline.findings);
        Ok(Self {
            excluded: patterns.build().map_err(|error| refuse("settings", &error))?,
            accepted: accepted.map(|finding| finding.fingerprint).collect(),
        })
    }

    pub fn excludes(&self, path: &str) -> bool {
        // The matcher panics on an absolute path.
        let is_relative = !std::path::Path::new(path).has_root() && !path.starts_with(".//");
        is_relative
            && path.len() <= MAX_PATH_BYTES
            && self.excluded.matched_path_or_any_parents(path, false).is_ignore()
    }

    pub fn accepts(&self, diagnostic: &Diagnostic) -> bool {
        self.accepted.contains(&diagnostic.fingerprint)
    }
}
