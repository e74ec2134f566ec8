//! A parsed JSONPath.

use serde_json::Value as Json;

pub(crate) struct JsonPath(pub(super) Vec<Step>);

pub(super) enum Step {
    Field(String),
    /// Every member or element.
    Children,
    /// The value and all that hold something within it.
    Descendants,
    /// A negative position counts from the end.
    Element(i64),
    Slice {
        start: i64,
        end: Option<i64>,
        stride: i64,
    },
    Union(Vec<JsonPath>),
    Exists(JsonPath),
    Compare {
        left: JsonPath,
        operator: String,
        right: JsonPath,
    },
    Literal(Json),
    /// A word without quotes, on which the server fails when it gets there.
    Word,
}
