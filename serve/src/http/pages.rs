//! The playground and the API reference, built into the binary.

use actix_web::HttpResponse;
use actix_web::http::header;

/// The browser itself then refuses any outside request, and any script that is not one of these files.
const POLICY: &str =
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub struct Page {
    pub path: &'static str,
    media_type: &'static str,
    text: &'static str,
}

macro_rules! page {
    ($path:expr, $file:literal, $media_type:literal) => {
        Page {
            path: $path,
            media_type: concat!($media_type, "; charset=utf-8"),
            text: include_str!(concat!("../../playground/", $file)),
        }
    };
    ($file:literal, $media_type:literal) => {
        page!(concat!("/assets/", $file), $file, $media_type)
    };
}

pub static ALL: [Page; 12] = [
    page!("/", "index.html", "text/html"),
    page!("/docs", "docs.html", "text/html"),
    page!("style.css", "text/css"),
    page!("api.js", "text/javascript"),
    page!("cards.js", "text/javascript"),
    page!("docs.js", "text/javascript"),
    page!("dom.js", "text/javascript"),
    page!("draft.js", "text/javascript"),
    page!("editor.js", "text/javascript"),
    page!("examples.js", "text/javascript"),
    page!("graph.js", "text/javascript"),
    page!("playground.js", "text/javascript"),
];

impl Page {
    pub fn response(&self) -> HttpResponse {
        HttpResponse::Ok()
            .content_type(self.media_type)
            .insert_header((header::CONTENT_SECURITY_POLICY, POLICY))
            .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
            .insert_header((header::CACHE_CONTROL, "no-cache"))
            .body(self.text)
    }
}
