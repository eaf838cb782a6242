//! Tests of the files that come with the workbench: its themes, and the reference of its keys.

use ratatui::style::Color;

use super::actions::TABLE;
use super::rich::paint::{NAMES, PLAIN, Paint, SELECTED, TEXT};
use super::testing::TestProject;
use super::theme::{self, Theme};

/// The least contrast ratio that WCAG 2 allows for body text.
const MIN_CONTRAST: f64 = 4.5;

/// Returns the contrast ratio of two RGB colours, as WCAG 2 defines it.
fn contrast(foreground: Option<Color>, background: Option<Color>) -> f64 {
    let luminance = |colour: Option<Color>| {
        let Some(Color::Rgb(red, green, blue)) = colour else {
            panic!("{colour:?} is not an RGB colour")
        };
        let linear = |channel: u8| ((f64::from(channel) / 255.0 + 0.055) / 1.055).powf(2.4);
        0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue)
    };
    let ratio = (luminance(foreground) + 0.05) / (luminance(background) + 0.05);
    ratio.max(1.0 / ratio)
}

#[test]
fn every_bundled_theme_loads_and_its_text_is_legible() {
    let project = TestProject::new();
    let env = project.environment(&[("COLORTERM", "truecolor")]);
    assert_eq!(
        theme::names(&env),
        ["dark", "high-contrast", "light", "terminal"]
    );

    for theme_name in ["dark", "high-contrast", "light"] {
        let theme = Theme::load(theme_name, &env).unwrap();
        for (paint, &paint_name) in Paint::all().zip(NAMES) {
            let backgrounds: &[Paint] = match paint_name {
                "border" => &[],
                "found" => &[PLAIN],
                _ => &[PLAIN, SELECTED],
            };
            for &background in backgrounds {
                let style = theme.style(TEXT | background | paint);
                let ratio = contrast(style.fg, style.bg);
                assert!(
                    ratio >= MIN_CONTRAST,
                    "{paint_name} in {theme_name}: {ratio}"
                );
            }
        }
    }
}

#[test]
fn the_terminal_theme_uses_only_the_sixteen_named_colours() {
    let project = TestProject::new();
    let env = project.environment(&[("COLORTERM", "truecolor")]);

    let theme = Theme::load("terminal", &env).unwrap();

    for paint in Paint::all() {
        let style = theme.style(paint);
        for colour in [style.fg, style.bg] {
            assert!(!matches!(colour, Some(Color::Rgb(..) | Color::Indexed(_))));
        }
    }
}

#[test]
fn a_users_theme_inherits_and_its_mistakes_are_named() {
    let project = TestProject::new();
    let env = project.environment(&[]);
    let load = |text: &str| {
        crate::disk::write(&env.config_dir().join("themes/light.toml"), text).unwrap();
        Theme::load("light", &env)
    };
    let error_of = |text: &str| load(text).unwrap_err().message_with_hint();

    let theme = load("\u{feff}inherits = 'light'\r\n[palette]\r\nink = '#ff0000'").unwrap();
    assert_eq!(theme.style(TEXT).fg, Some(Color::Indexed(196)));
    assert_eq!(theme.style(TEXT).bg, Some(Color::Indexed(231)));

    assert!(error_of("[styles]\ntext = 'bluish'").contains("at `text`: `bluish` is not a colour"));
    assert!(error_of("[styles]\nacent = 'red'").contains("`accent`"));
    assert!(error_of("\n[styles").contains("light.toml:2:"));
}

#[test]
fn the_key_reference_is_current() {
    let mut reference = String::new();
    for group in TABLE.chunk_by(|a, b| a.group == b.group) {
        reference += &format!("\n## {}\n\n", group[0].group);
        reference += "| Keys | Does | Name |\n|---|---|---|\n";
        for spec in group {
            let keys = spec.keys.replace(' ', "` `");
            reference += &format!("| `{keys}` | {} | `{}` |\n", spec.description, spec.name);
        }
    }

    crate::tests::assert_doc_is_current("keys.md", &reference);
}
