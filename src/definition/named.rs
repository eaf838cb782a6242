//! The macro behind every enum whose variants have fixed names in files and output.

/// Declares an enum with one name for each variant, which serde, `Display` and `FromStr` all use.
///
/// The syntax is `Colour { Red = "red", Green = "green" }`. The enum also gets `ALL`, its variants
/// in order, and `name()`. Variants compare in the order in which they are declared.
macro_rules! named {
    (
        $(#[$meta:meta])*
        $name:ident {
            $($(#[$variant_meta:meta])* $variant:ident = $text:literal),* $(,)?
        }
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $text)] $variant),*
        }

        impl $name {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text),*
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(name: &str) -> Result<Self, String> {
                if let Some(variant) = Self::ALL.iter().find(|variant| variant.name() == name) {
                    return Ok(*variant);
                }
                Err(format!("`{name}` is not one of {}", [$($text),*].join(", ")))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
pub(crate) use named;
