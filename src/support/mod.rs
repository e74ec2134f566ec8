//! Small tools that know nothing of Kubernetes.

pub(crate) mod clients;
pub(crate) mod clock;
pub(crate) mod error;
pub(crate) mod meter;
pub(crate) mod process;
pub(crate) mod revision;
pub(crate) mod stack;
pub(crate) mod syntax;
pub(crate) mod task;
pub(crate) mod text_file;
pub(crate) mod time_profile;
pub(crate) mod watchdog;

/// Implements `Debug` for a handle, as the type's name and the fields that are listed.
macro_rules! debug_as_handle {
    ($name:ident $(<$generic:ident>)? $(, $field:ident: $value:expr)*) => {
        impl $(<$generic>)? std::fmt::Debug for $name $(<$generic>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let mut shown = f.debug_struct(stringify!($name));
                $(
                    let read: fn(&Self) -> &dyn std::fmt::Debug = $value;
                    shown.field(stringify!($field), read(self));
                )*
                shown.finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use debug_as_handle;

/// Implements `Display` for enums whose variants are single words, as those words in lower case.
macro_rules! display_in_lower_case {
    ($($name:ident),*) => {
        $(impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&format!("{self:?}").to_lowercase())
            }
        })*
    };
}
pub(crate) use display_in_lower_case;
