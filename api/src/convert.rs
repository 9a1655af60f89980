//! Between wire types and those of analysis, for all that holds no position.

use std::time::Duration;

use tocopo_python::DecodeError;
use tocopo_review::{self as review, FileError, ReviewSettings, SettingsError, SourceFile, SourceLimits};

use crate::{AdviceKind, Error, ErrorCode, File, Limits, ReviewRequest, Sensitivity};

impl Limits {
    pub fn for_source(&self) -> SourceLimits {
        SourceLimits {
            code_bytes: self.file_bytes,
            // Escaping in JSON can make a text several times longer.
            notebook_bytes: self.file_bytes.max(self.body_bytes / 4),
            parse_time: Duration::from_millis(self.parse_ms),
        }
    }
}

impl ReviewRequest {
    pub fn new(settings: &ReviewSettings, files: Vec<SourceFile>, model: Option<String>) -> Self {
        let file = |SourceFile {
                        path,
                        source,
                        changed_lines,
                        base_source,
                    }| {
            File {
                path,
                source,
                changed_lines,
                base_source,
            }
            .into()
        };
        let advice = settings.advice.iter().map(|kind| match kind {
            review::AdviceKind::FunctionName => AdviceKind::FunctionName,
            review::AdviceKind::ExceptionType => AdviceKind::ExceptionType,
            review::AdviceKind::DocstringMismatch => AdviceKind::DocstringMismatch,
        });
        Self {
            files: files.into_iter().map(file).collect(),
            rules: settings.rules.clone(),
            min_confidence: settings.min_confidence,
            sensitivity: match settings.sensitivity {
                review::Sensitivity::Low => Some(Sensitivity::Low),
                review::Sensitivity::Normal => None,
                review::Sensitivity::High => Some(Sensitivity::High),
            },
            advice: advice.collect(),
            model,
        }
    }

    pub fn settings(&self) -> ReviewSettings {
        let advice = self.advice.iter().map(|kind| match kind {
            AdviceKind::FunctionName => review::AdviceKind::FunctionName,
            AdviceKind::ExceptionType => review::AdviceKind::ExceptionType,
            AdviceKind::DocstringMismatch => review::AdviceKind::DocstringMismatch,
        });
        ReviewSettings {
            rules: self.rules.clone(),
            min_confidence: self.min_confidence,
            sensitivity: match self.sensitivity {
                Some(Sensitivity::Low) => review::Sensitivity::Low,
                Some(Sensitivity::Normal) | None => review::Sensitivity::Normal,
                Some(Sensitivity::High) => review::Sensitivity::High,
            },
            advice: advice.collect(),
        }
    }
}

impl From<File> for SourceFile {
    fn from(
        File {
            path,
            source,
            changed_lines,
            base_source,
        }: File,
    ) -> Self {
        Self {
            path,
            source,
            changed_lines,
            base_source,
        }
    }
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        let code = match error {
            FileError::TooLarge { .. } => ErrorCode::FileTooLarge,
            FileError::Decode(DecodeError::Binary) => ErrorCode::BinaryFile,
            FileError::Decode(_) => ErrorCode::UndecodableFile,
            FileError::Notebook(_) => ErrorCode::InvalidNotebook,
            FileError::LineRange(..) => ErrorCode::InvalidInput,
        };
        code.error(error)
    }
}

impl From<SettingsError> for Error {
    fn from(error: SettingsError) -> Self {
        let code = match error {
            SettingsError::MinConfidence => ErrorCode::InvalidRequest,
            SettingsError::UnknownRule { .. } => ErrorCode::UnknownRule,
        };
        code.error(error)
    }
}
