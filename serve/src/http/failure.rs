//! The one place where error codes meet HTTP statuses.

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use tocopo_api::{Error, ErrorCode, Failure};

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Failed(#[from] Error);

impl From<actix_web::error::BlockingError> for Failed {
    fn from(error: actix_web::error::BlockingError) -> Self {
        Self(ErrorCode::Internal.error(error))
    }
}

impl ResponseError for Failed {
    fn status_code(&self) -> StatusCode {
        match self.0.code {
            ErrorCode::NotFound | ErrorCode::UnknownModel => StatusCode::NOT_FOUND,
            ErrorCode::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            ErrorCode::RequestTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorCode::Overloaded => StatusCode::TOO_MANY_REQUESTS,
            ErrorCode::NotReady => StatusCode::SERVICE_UNAVAILABLE,
            ErrorCode::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        }
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        if matches!(self.0.code, ErrorCode::Overloaded | ErrorCode::NotReady) {
            response.insert_header((header::RETRY_AFTER, 1));
        }
        response.json(Failure { error: self.0.clone() })
    }
}
