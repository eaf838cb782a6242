#[derive(Default)]
pub struct Opening {
    pub agent: Option<String>,
    pub goal: Option<String>,
    pub resume: Option<String>,
    pub tour: bool,
}
pub fn run(_: crate::settings::Environment, _: Opening) -> crate::error::Result<()> {
    Ok(())
}
