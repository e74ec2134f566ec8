//! The types that write their own JSON. Their code cannot be run, so each is known by name, or shown as unknown.

use jiff::Timestamp;

use super::quantity;
use kinformer_go_runtime::{Type, Value};

/// The seconds from 1970 of Go's zero time.
const ZERO_TIME: i64 = -62_135_596_800;

/// What such a type writes.
pub(super) enum Form<'r> {
    Text(String),
    /// JSON that it holds, which has not been checked.
    Json(Vec<u8>),
    /// The same as this part of it.
    Like(Value<'r>),
}

/// Where a program never marshals a type, the linker can leave out the sign that it could.
const KNOWN: [&str; 13] = [
    "v1.Time",
    "v1.MicroTime",
    "v1.Duration",
    "v1.FieldsV1",
    "v1.JSON",
    "v1.JSONSchemaPropsOrArray",
    "v1.JSONSchemaPropsOrBool",
    "v1.JSONSchemaPropsOrStringArray",
    "resource.Quantity",
    "intstr.IntOrString",
    "runtime.RawExtension",
    "unstructured.Unstructured",
    "time.Time",
];

fn is_known(ty: &Type) -> bool {
    KNOWN.contains(&ty.name.as_str()) && (ty.package.contains("k8s.io/api") || ty.package == "time")
}

pub(super) fn marshals_itself(ty: &Type) -> bool {
    ty.marshals_itself || is_known(ty)
}

pub(super) fn form<'r>(value: &Value<'r>) -> Option<Form<'r>> {
    let like = |field: &str| value.get(field).map(Form::Like);
    // The first of two fields if it is set, or else the second.
    let either = |first: &str, second: &str| like(if value.get(first)?.is_nil() { second } else { first });
    match value.ty.name.as_str() {
        "json.RawMessage" | "jsontext.Value" => embedded_json(value),
        name if !is_known(&value.ty) => Some(Form::Text(format!("<unknown: {name} writes its own JSON>"))),
        "time.Time" => Some(Form::Text(timestamp(value)?.to_string())),
        "v1.Time" => time(value, 0),
        "v1.MicroTime" => time(value, 6),
        "v1.Duration" => Some(Form::Text(duration(value.get("Duration")?.signed()?))),
        "resource.Quantity" => quantity::text(value).map(Form::Text),
        "intstr.IntOrString" => like(if value.get("Type")?.signed()? == 0 { "IntVal" } else { "StrVal" }),
        "unstructured.Unstructured" => like("Object"),
        "v1.JSONSchemaPropsOrArray" => either("JSONSchemas", "Schema"),
        "v1.JSONSchemaPropsOrBool" => either("Schema", "Allows"),
        "v1.JSONSchemaPropsOrStringArray" => either("Property", "Schema"),
        // With a build tag, the managed fields are an interned string.
        "v1.FieldsV1" if !value.ty.has_field("Raw") => embedded_json(&value.get("handle.value")?.target()?),
        _ => embedded_json(&value.get("Raw")?),
    }
}

fn null<'r>() -> Form<'r> {
    Form::Json(b"null".to_vec())
}

fn embedded_json<'r>(bytes: &Value<'r>) -> Option<Form<'r>> {
    let bytes = bytes.bytes()?;
    Some(if bytes.is_empty() { null() } else { Form::Json(bytes) })
}

fn timestamp(time: &Value<'_>) -> Option<Timestamp> {
    let (seconds, nanoseconds) = time.moment()?;
    Timestamp::new(seconds, nanoseconds as i32).ok()
}

fn time<'r>(value: &Value<'r>, digits: usize) -> Option<Form<'r>> {
    let time = timestamp(&value.get("Time")?)?;
    Some(if time.as_second() == ZERO_TIME { null() } else { Form::Text(format!("{time:.digits$}")) })
}

/// As `time.Duration` prints itself.
fn duration(nanoseconds: i64) -> String {
    const SECOND: u64 = 1_000_000_000;
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let length = nanoseconds.unsigned_abs();
    let decimal = |number: u64, digits: u32| {
        let unit = 10_u64.pow(digits);
        let text = format!("{}.{:0width$}", number / unit, number % unit, width = digits as usize);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let seconds = decimal(length % (60 * SECOND), 9);
    let minutes = length / (60 * SECOND);
    match length {
        0 => "0s".to_owned(),
        1..1_000 => format!("{sign}{length}ns"),
        1_000..1_000_000 => format!("{sign}{}µs", decimal(length, 3)),
        1_000_000..SECOND => format!("{sign}{}ms", decimal(length, 6)),
        _ if minutes == 0 => format!("{sign}{seconds}s"),
        _ if minutes < 60 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn durations_read_as_in_go() {
        let lengths = [0, 7, 1_500, -20_000_000, 10_000_000_000, 90_500_000_000, 3_600_000_000_000];
        assert_eq!(lengths.map(super::duration), ["0s", "7ns", "1.5µs", "-20ms", "10s", "1m30.5s", "1h0m0s"]);
    }
}
