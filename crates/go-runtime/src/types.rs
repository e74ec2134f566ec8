//! A Go type.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Bool,
    Int,
    Uint,
    Float,
    Array,
    Chan,
    Func,
    Interface,
    Map,
    Pointer,
    Slice,
    String,
    Struct,
    Other,
}

/// Other types are named by their addresses, since types can refer to themselves.
pub struct Type {
    pub at: u64,
    /// Such as `v1.Pod`.
    pub name: String,
    /// Such as `k8s.io/api/core/v1`; empty for a type with no name.
    pub package: String,
    pub kind: Kind,
    pub size: u64,
    pub fields: Vec<Field>,
    /// Whether it, or a pointer to it, has `MarshalJSON` or `MarshalText`.
    pub marshals_itself: bool,
    pub(crate) has_pointers: bool,
    pub(crate) is_direct: bool,
    /// What it points at or holds. Of a map, the values.
    pub(crate) element: u64,
    /// Of a map.
    pub(crate) key: u64,
    /// Of a map, the struct that holds eight entries.
    pub(crate) group: u64,
    /// Of an array, its elements; of an interface, its methods.
    pub(crate) length: u64,
}

pub struct Field {
    pub name: String,
    /// The name in its `json` tag, and the tag's options.
    pub json_name: String,
    pub omits_empty: bool,
    pub omits_zero: bool,
    pub is_exported: bool,
    pub is_embedded: bool,
    pub(crate) ty: u64,
    pub(crate) offset: u64,
}

impl Type {
    /// The name without type arguments.
    pub fn base_name(&self) -> &str {
        base_name(&self.name)
    }

    pub fn has_field(&self, name: &str) -> bool {
        self.fields.iter().any(|field| field.name == name)
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}

pub(crate) fn base_name(name: &str) -> &str {
    name.split('[').next().unwrap_or(name)
}
