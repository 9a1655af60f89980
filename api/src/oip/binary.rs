//! Reads tensors of strings, from JSON or from Triton's binary form.

use serde_json::Value;

use super::{BYTES, InputTensor};
use crate::{Error, ErrorCode};

/// The header that gives the length of a body's JSON part.
pub const HEADER_LENGTH: &str = "inference-header-content-length";

/// A body's JSON and its binary data, given the value of [`HEADER_LENGTH`].
pub fn split_body<'a>(body: &'a [u8], header: Option<&[u8]>) -> Result<(&'a [u8], &'a [u8]), Error> {
    let length = header.map_or(Some(body.len()), |header| {
        str::from_utf8(header).ok()?.parse().ok()
    });
    length
        .and_then(|length| body.split_at_checked(length))
        .ok_or_else(|| {
            ErrorCode::InvalidRequest.error(format!("`{HEADER_LENGTH}` is not a length within the body"))
        })
}

impl InputTensor {
    /// Its elements, of which there may be `limit`. If they are binary, it takes them from the front of `binary`.
    pub fn elements<'a: 'b, 'b>(
        &'b self,
        binary: &mut &'a [u8],
        limit: usize,
    ) -> Result<Vec<&'b [u8]>, Error> {
        let invalid =
            |reason: &str| ErrorCode::InvalidRequest.error(format!("the input {:?} {reason}", self.name));
        if self.datatype != BYTES {
            return Err(invalid("must have the datatype BYTES"));
        }
        let count = self
            .shape
            .iter()
            .fold(1, |count: u64, &size| count.saturating_mul(size));
        if count > limit as u64 {
            let message = format!("the request has {count} inputs, and the limit is {limit}; split it");
            return Err(ErrorCode::RequestTooLarge.error(message));
        }
        let mut elements = Vec::new();
        match (
            &self.data,
            self.parameters
                .as_ref()
                .and_then(|parameters| parameters.get("binary_data_size")),
        ) {
            (Some(data), None) => {
                flatten(data, &mut elements).ok_or_else(|| invalid("must hold only strings"))?;
            }
            (None, Some(size)) => {
                let own = size
                    .as_u64()
                    .and_then(|size| binary.split_off(..usize::try_from(size).ok()?));
                let mut own =
                    own.ok_or_else(|| invalid("has a `binary_data_size` that the body does not hold"))?;
                while !own.is_empty() && elements.len() as u64 <= count {
                    elements.push(take_element(&mut own).ok_or_else(|| invalid("ends within an element"))?);
                }
            }
            _ => return Err(invalid("needs either `data` or `binary_data_size`")),
        }
        if elements.len() as u64 != count {
            return Err(invalid("does not have as many elements as its shape says"));
        }
        Ok(elements)
    }
}

/// The JSON parser bounds the depth.
fn flatten<'a>(values: &'a [Value], elements: &mut Vec<&'a [u8]>) -> Option<()> {
    for value in values {
        match value {
            Value::Array(inner) => flatten(inner, elements)?,
            value => elements.push(value.as_str()?.as_bytes()),
        }
    }
    Some(())
}

/// An element follows its length, in 32 bits and little-endian.
fn take_element<'a>(data: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(data.split_off(..4)?.try_into().ok()?);
    data.split_off(..length as usize)
}
