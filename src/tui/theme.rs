//! Loads themes: TOML files that say how each [`Paint`] looks.
//!
//! A theme file has a `[palette]` of named colours and `[styles]` that use them, and may inherit
//! both from another theme. `themes/dark.toml` describes the format. On loading, the colours are
//! adapted to what the terminal supports.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ratatui::style::{Color, Style};
use serde::Deserialize;

use super::rich::paint::{NAMES, Paint};
use crate::definition::{BUNDLED_ROOT, Origin, Owner, limits};
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::{disk, text};

/// The theme that is used if none is chosen, and that a user's theme inherits from by default.
pub const DEFAULT: &str = "dark";
/// The theme for `NO_COLOR`. It relies on bold and reverse, so the selection still shows.
const NO_COLOUR_THEME: &str = "terminal";

/// A loaded theme. The default has no styles at all.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Theme {
    /// The style for each name in [`NAMES`], in the same order.
    styles: Vec<Style>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ThemeFile {
    inherits: Option<String>,
    palette: BTreeMap<String, String>,
    styles: BTreeMap<String, String>,
}

/// The colours that the terminal is to be sent.
#[derive(Clone, Copy, PartialEq)]
enum ColourSupport {
    None,
    Indexed256,
    TrueColour,
}

/// Returns the folders that are searched for themes, in order: the user's, then the bundled one.
pub fn folders(env: &Environment) -> [PathBuf; 2] {
    [
        env.config_dir().join("themes"),
        Path::new(BUNDLED_ROOT).join("themes"),
    ]
}

/// Returns the names of all themes, sorted.
pub fn names(env: &Environment) -> Vec<String> {
    let mut names = Vec::new();
    for folder in folders(env) {
        for file in disk::list_folder(&folder) {
            let file_name = file.path.file_name().and_then(|name| name.to_str());
            if let Some(name) = file_name.and_then(|name| name.strip_suffix(".toml")) {
                names.push(name.to_owned());
            }
        }
    }
    names.sort();
    names.dedup();
    names
}

impl Theme {
    pub fn load(name: &str, env: &Environment) -> Result<Self> {
        // The named theme is read even if it will not be used, so that a wrong name is reported.
        let mut file = ThemeFile::load(name, env, &mut Vec::new())?;
        let support = ColourSupport::detect(env);
        if support == ColourSupport::None {
            file = ThemeFile::load(NO_COLOUR_THEME, env, &mut Vec::new())?;
        }
        let mut styles = Vec::new();
        for style_name in NAMES {
            let style = file.style(style_name).map_err(|cause| {
                Error::new(format!("the theme `{name}`, at `{style_name}`: {cause}"))
            })?;
            styles.push(support.adapt(style));
        }
        Ok(Self { styles })
    }

    /// Returns the combination of all the styles in `paint`.
    pub fn style(&self, paint: Paint) -> Style {
        let mut combined = Style::new();
        for index in paint.indices() {
            if let Some(style) = self.styles.get(index) {
                combined = combined.patch(*style);
            }
        }
        combined
    }
}

impl ThemeFile {
    /// Reads a theme, merged with all that it inherits.
    ///
    /// `visited` has the files that inherit from this one. They are skipped, which ends cycles and
    /// lets a user's theme inherit from the bundled theme of the same name.
    fn load(name: &str, env: &Environment, visited: &mut Vec<PathBuf>) -> Result<Self> {
        let path = folders(env)
            .into_iter()
            .map(|folder| folder.join(format!("{name}.toml")))
            .find(|path| disk::is_file(path) && !visited.contains(path));
        let path = match path {
            Some(path) if visited.len() < limits::DEPTH => path,
            _ => return Err(lookup_error(name, env)),
        };
        let file = Self::read(&path, env)?;
        let parent = match &file.inherits {
            Some(parent) => parent,
            None if disk::is_bundled(&path) => return Ok(file),
            None => DEFAULT,
        };
        visited.push(path);
        let mut merged = Self::load(parent, env, visited)?;
        merged.palette.extend(file.palette);
        merged.styles.extend(file.styles);
        Ok(merged)
    }

    /// Reads one file, and checks that every style in it has a known name.
    fn read(path: &Path, env: &Environment) -> Result<Self> {
        let origin = Origin::new(path, Owner::User);
        let source = disk::read_text(&origin).map_err(|error| Error::from(&error))?;
        let file: Self = toml::from_str(&source).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = source[..offset].matches('\n').count() + 1;
            Error::new(format!(
                "{}:{line}: {}",
                env.display_path(path),
                error.message()
            ))
        })?;
        for name in file.styles.keys() {
            if !NAMES.contains(&name.as_str()) {
                let message = format!("{}: there is no style `{name}`", env.display_path(path));
                let fallback = "the theme `dark` lists all styles";
                let hint = text::suggest(name, NAMES.iter().copied(), fallback);
                return Err(Error::new(message).hint(hint));
            }
        }
        Ok(file)
    }

    /// Parses the style called `name`, whose value is words such as `red on black bold`.
    fn style(&self, name: &str) -> Result<Style, String> {
        let value = self.styles.get(name).map_or("", String::as_str);
        let mut style = Style::new();
        let mut words = value.split_whitespace();
        while let Some(word) = words.next() {
            style = match word {
                "on" => style.bg(self.colour(words.next().unwrap_or_default())?),
                "bold" => style.bold(),
                "dim" => style.dim(),
                "italic" => style.italic(),
                "underline" => style.underlined(),
                "reverse" => style.reversed(),
                "strike" => style.crossed_out(),
                _ => style.fg(self.colour(word)?),
            };
        }
        Ok(style)
    }

    /// Parses a name from the palette, a terminal colour or `#rrggbb`.
    fn colour(&self, word: &str) -> Result<Color, String> {
        let value = self.palette.get(word).map_or(word, String::as_str);
        value
            .parse()
            .map_err(|_| format!("`{value}` is not a colour"))
    }
}

/// Explains why no file could be used for the theme `name`.
fn lookup_error(name: &str, env: &Environment) -> Error {
    let available = names(env);
    if available.iter().any(|theme| theme == name) {
        return Error::new(format!("`{name}` inherits from itself"));
    }
    let hint = format!("the themes are {}", available.join(", "));
    Error::new(format!("there is no theme `{name}`")).hint(hint)
}

impl ColourSupport {
    fn detect(env: &Environment) -> Self {
        if env.var("NO_COLOR").is_some() {
            Self::None
        } else if matches!(env.var("COLORTERM"), Some("truecolor" | "24bit")) {
            Self::TrueColour
        } else {
            Self::Indexed256
        }
    }

    fn adapt(self, mut style: Style) -> Style {
        match self {
            Self::None => {
                if style.bg.is_some() {
                    style = style.reversed();
                }
                style.fg = None;
                style.bg = None;
            }
            Self::Indexed256 => {
                style.fg = style.fg.map(nearest_indexed);
                style.bg = style.bg.map(nearest_indexed);
            }
            Self::TrueColour => {}
        }
        style
    }
}

/// Replaces an RGB colour with the nearest in the 256-colour palette. The palette's first 16
/// colours are not used, because they differ between terminals.
fn nearest_indexed(colour: Color) -> Color {
    let Color::Rgb(red, green, blue) = colour else {
        return colour;
    };
    let nearest = (16..=255).min_by_key(|index| distance(indexed_rgb(*index), [red, green, blue]));
    nearest.map_or(colour, Color::Indexed)
}

/// Returns the RGB value of a palette colour: 16 to 231 are a 6×6×6 cube, and the rest are greys.
fn indexed_rgb(index: u8) -> [u8; 3] {
    const CUBE_LEVELS: [u8; 6] = [0, 95, 135, 175, 215, 255];
    if index >= 232 {
        return [8 + (index - 232) * 10; 3];
    }
    let offset = usize::from(index - 16);
    [
        CUBE_LEVELS[offset / 36],
        CUBE_LEVELS[offset / 6 % 6],
        CUBE_LEVELS[offset % 6],
    ]
}

/// Returns the squared distance between two RGB values.
fn distance(left: [u8; 3], right: [u8; 3]) -> u32 {
    let channels = left.into_iter().zip(right);
    channels
        .map(|(left, right)| u32::from(left.abs_diff(right)).pow(2))
        .sum()
}
