//! Themes: files that say how each paint looks, and may inherit from each other.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;

use super::rich::paint::{NAMES, Paint};
use crate::definition::{BUNDLED_ROOT, Origin, Owner, limits};
use crate::error::{Error, Result};
use crate::settings::Environment;
use crate::{disk, text};

pub const DEFAULT: &str = "dark";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Theme(Vec<Style>);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    inherits: Option<String>,
    palette: BTreeMap<String, String>,
    styles: BTreeMap<String, String>,
}

/// The user's folder of themes, and the bundled one.
pub fn folders(env: &Environment) -> [PathBuf; 2] {
    [
        env.config().join("themes"),
        Path::new(BUNDLED_ROOT).join("themes"),
    ]
}

pub fn names(env: &Environment) -> Vec<String> {
    let files = folders(env)
        .into_iter()
        .flat_map(|folder| disk::children(&folder));
    let mut names: Vec<_> = files
        .filter_map(|file| {
            Some(
                file.path
                    .file_name()?
                    .to_str()?
                    .strip_suffix(".toml")?
                    .to_owned(),
            )
        })
        .collect();
    names.sort();
    names.dedup();
    names
}

impl Theme {
    pub fn load(name: &str, env: &Environment) -> Result<Self> {
        let file = File::read(name, env, &mut Vec::new())?;
        // Without colours, only a theme that leans on bold and reverse still shows what is selected.
        let has_no_colours = env.get("NO_COLOR").is_some();
        let file = if has_no_colours {
            File::read("terminal", env, &mut Vec::new())?
        } else {
            file
        };
        let is_exact = env
            .get("COLORTERM")
            .is_some_and(|kind| ["truecolor", "24bit"].contains(&kind));
        let fit = |colour: Option<Color>| {
            colour
                .filter(|_| !has_no_colours)
                .map(|colour| if is_exact { colour } else { among_256(colour) })
        };
        let style = |paint: &&str| {
            let style = file.style(file.styles.get(*paint).map_or("", String::as_str));
            let style = style.map_err(|cause| {
                Error::new(format!("the theme `{name}`, at `{paint}`: {cause}"))
            })?;
            let marks = if has_no_colours && style.bg.is_some() {
                Modifier::REVERSED
            } else {
                Modifier::empty()
            };
            Ok(Style {
                fg: fit(style.fg),
                bg: fit(style.bg),
                ..style.add_modifier(marks)
            })
        };
        NAMES.iter().map(style).collect::<Result<_>>().map(Self)
    }

    pub fn style(&self, paint: Paint) -> Style {
        paint
            .places()
            .filter_map(|place| self.0.get(place))
            .fold(Style::new(), |all, each| all.patch(*each))
    }
}

impl File {
    /// With all that it inherits. A user's theme may inherit from the bundled one of its own name.
    fn read(name: &str, env: &Environment, heirs: &mut Vec<PathBuf>) -> Result<Self> {
        let places = folders(env).map(|folder| folder.join(format!("{name}.toml")));
        let path = places
            .into_iter()
            .find(|path| disk::is_file(path) && !heirs.contains(path));
        let path = path
            .filter(|_| heirs.len() < limits::DEPTH)
            .ok_or_else(|| match names(env) {
                known if known.iter().any(|each| each == name) => {
                    Error::new(format!("`{name}` inherits from itself"))
                }
                known => Error::new(format!("there is no theme `{name}`"))
                    .hint(format!("there are {}", known.join(", "))),
            })?;
        let text = disk::read_text(&Origin::new(&path, Owner::User))
            .map_err(|error| Error::from(&error))?;
        let own: Self = toml::from_str(&text).map_err(|error| {
            let line = error
                .span()
                .map_or(0, |at| text[..at.start].matches('\n').count())
                + 1;
            Error::new(format!("{}:{line}: {}", env.show(&path), error.message()))
        })?;
        if let Some(unknown) = own.styles.keys().find(|key| !NAMES.contains(&key.as_str())) {
            let hint = text::suggest(
                unknown,
                NAMES.iter().copied(),
                "the theme `dark` names them all",
            );
            return Err(Error::new(format!(
                "{}: there is no style `{unknown}`",
                env.show(&path)
            ))
            .hint(hint));
        }
        let parent = own
            .inherits
            .as_deref()
            .or((!disk::is_bundled(&path)).then_some(DEFAULT));
        heirs.push(path);
        let mut whole = parent
            .map(|parent| Self::read(parent, env, heirs))
            .transpose()?
            .unwrap_or_default();
        whole.palette.extend(own.palette);
        whole.styles.extend(own.styles);
        Ok(whole)
    }

    fn style(&self, text: &str) -> Result<Style, String> {
        let colour = |word: &str| {
            let colour = self.palette.get(word).map_or(word, String::as_str);
            colour
                .parse::<Color>()
                .map_err(|_| format!("`{colour}` is no colour"))
        };
        let (mut style, mut words) = (Style::new(), text.split_whitespace());
        while let Some(word) = words.next() {
            style = match word {
                "on" => style.bg(colour(words.next().unwrap_or_default())?),
                "bold" => style.bold(),
                "dim" => style.dim(),
                "italic" => style.italic(),
                "underline" => style.underlined(),
                "reverse" => style.reversed(),
                "strike" => style.crossed_out(),
                _ => style.fg(colour(word)?),
            };
        }
        Ok(style)
    }
}

/// The nearest of the colour cube and the greys, for a terminal that does not say it has more.
fn among_256(colour: Color) -> Color {
    let Color::Rgb(red, green, blue) = colour else {
        return colour;
    };
    let channels = |index: u8| match index {
        232.. => [8 + (index - 232) * 10; 3],
        _ => [36, 6, 1]
            .map(|place| [0, 95, 135, 175, 215, 255][usize::from((index - 16) / place % 6)]),
    };
    let distance = |index: &u8| -> u32 {
        channels(*index)
            .iter()
            .zip([red, green, blue])
            .map(|(one, other)| u32::from(one.abs_diff(other)).pow(2))
            .sum()
    };
    (16..=255)
        .min_by_key(distance)
        .map_or(colour, Color::Indexed)
}
