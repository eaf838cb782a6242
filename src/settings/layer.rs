//! One of greenroom's own settings files, applied over those before it.

use super::{Settings, Vetter, WebSearch, providers};
use crate::definition::model::{ModelId, Price, Secret};
use crate::definition::{Code, Diagnostic, Owner, TrustKind};
use crate::dialect::{self, Node, Read};
use crate::text::suggest;

pub(super) const KEYS: &[&str] = &[
    "model",
    "providers",
    "roles",
    "models",
    "profile",
    "bundles",
    "agents",
    "skills",
    "permissions",
    "sandbox",
    "hooks",
    "mcp",
    "delegation",
    "limits",
    "sources",
    "amplifier",
    "lint",
    "web_search",
    "theme",
    "keys",
];

impl Settings {
    pub(super) fn apply(&mut self, root: &Node, vetter: &mut Vetter) -> Read<()> {
        for node in self.known(root, KEYS)? {
            match node.key {
                "model" | "providers" | "roles" | "models" => self.apply_models(&node, vetter)?,
                "profile" => self.apply_profile(&node, vetter)?,
                "bundles" => _ = self.bundles.splice(..0, node.located_texts()?),
                "agents" => {
                    for dirs in self.known(&node, &["dirs"])? {
                        self.agent_dirs.splice(..0, dirs.located_texts()?);
                    }
                }
                "skills" => self.apply_skills(&node)?,
                "permissions" => self.rules.extend(dialect::rule_lists(&node)?),
                "sandbox" => {
                    self.sandboxes.push(dialect::sandbox(&node)?);
                    for name in node.maybe("env", Node::located_texts)?.unwrap_or_default() {
                        self.passed_variables.extend(
                            vetter
                                .admits(TrustKind::Variable, &name.value, &name.origin)
                                .then_some(name.value),
                        );
                    }
                }
                "hooks" => {
                    let list = dialect::hooks(&node)?;
                    if list.modules.is_some_and(|modules| !modules.is_empty()) {
                        return Err(node.flaw(
                            "hook modules have no effect in settings",
                            "list them in a profile or an agent",
                        ));
                    }
                    self.hooks.extend(list.commands);
                    self.diagnostics.extend(list.notes);
                }
                "mcp" => self.mcp.extend(dialect::servers(&node)?),
                "delegation" | "limits" => self.apply_limits(&node, Some(vetter))?,
                "sources" => self.apply_sources(&node)?,
                "amplifier" => {
                    for tools in self.known(&node, &["tools"])? {
                        self.amplifier_adds_tools = match tools.text()?.as_str() {
                            "add" => vetter.admits(
                                TrustKind::Setting,
                                "amplifier.tools: add",
                                &tools.origin(),
                            ),
                            "exact" => false,
                            _ => return Err(tools.wants("add or exact")),
                        };
                    }
                }
                "lint" => {
                    for item in self.known(&node, &["ignore"])?.iter().flat_map(Node::items) {
                        match item.text()?.parse() {
                            Ok(code) => self.ignored_codes.push(code),
                            Err(_) => self.unknown(
                                &item,
                                &item.text()?,
                                &Code::ALL.iter().map(|code| code.name()).collect::<Vec<_>>(),
                            ),
                        }
                    }
                }
                "web_search" => self.apply_search(&node, vetter)?,
                "theme" => self.theme = Some(node.text()?),
                _ if node.origin().owner == Owner::User => {
                    for binding in node.entries()? {
                        self.keys
                            .push((binding.holding(binding.key.to_owned()), binding.texts()?));
                    }
                }
                _ => {
                    let (message, hint) = (
                        "a project cannot rebind keys",
                        "move `keys` to your own settings",
                    );
                    self.diagnostics.push(Diagnostic::new(
                        Code::UnknownSetting,
                        &node.origin(),
                        message,
                        hint,
                    ));
                }
            }
        }
        Ok(())
    }

    pub(super) fn apply_profile(&mut self, node: &Node, vetter: &mut Vetter) -> Read<()> {
        let name = node.located_text()?;
        // The user's own choice may hold restrictions.
        let replaces_own = self
            .profile
            .as_ref()
            .is_some_and(|own| own.origin.owner == Owner::User);
        if !replaces_own
            || vetter.admits(
                TrustKind::Setting,
                format!("profile: {}", name.value),
                &name.origin,
            )
        {
            self.profile = Some(name);
        }
        Ok(())
    }

    pub(super) fn apply_sources(&mut self, node: &Node) -> Read<()> {
        for entry in node
            .get("modules")
            .unwrap_or(node.clone())
            .entries()?
            .iter()
            .filter(|entry| entry.value.is_string())
        {
            self.sources
                .insert(entry.key.to_owned(), entry.located_text()?);
        }
        Ok(())
    }

    fn apply_models(&mut self, node: &Node, vetter: &mut Vetter) -> Read<()> {
        let model = |node: &Node, vetter: &mut Vetter| {
            let model = ModelId::parse(&node.text()?);
            Ok((!model.is_on_this_machine()
                || vetter.admits(TrustKind::Model, &model, &node.origin()))
            .then_some(model))
        };
        if node.key == "model" {
            self.models.default = model(node, vetter)?
                .map(|model| node.holding(model))
                .or(self.models.default.take());
            return Ok(());
        }
        for entry in node.entries()? {
            match node.key {
                "roles" => self
                    .models
                    .roles
                    .extend(model(&entry, vetter)?.map(|model| (entry.key.to_owned(), model))),
                "providers" => {
                    let provider =
                        providers::configure(&entry, self.models.provider(entry.key), &self.env)?;
                    if vetter.admits(
                        TrustKind::Provider,
                        format!("{}: {}", entry.key, entry.value),
                        &entry.origin(),
                    ) {
                        match self
                            .models
                            .providers
                            .iter_mut()
                            .find(|known| known.name == provider.name)
                        {
                            Some(known) => *known = provider,
                            None => self.models.providers.push(provider),
                        }
                    }
                }
                _ => {
                    let id = ModelId::parse(entry.key);
                    let mut facts = self.models.facts(&id);
                    for fact in self.known(&entry, &["window", "max_output", "price"])? {
                        match fact.key {
                            "window" => facts.window = Some(fact.count()?.into()),
                            "max_output" => facts.max_output = Some(fact.count()?.into()),
                            _ => {
                                facts.price = Some(Price {
                                    input: fact.need("input")?.number()?,
                                    output: fact.need("output")?.number()?,
                                })
                            }
                        }
                    }
                    self.models.facts.insert(id, facts);
                }
            }
        }
        Ok(())
    }

    fn apply_skills(&mut self, node: &Node) -> Read<()> {
        for entry in self.known(node, &["dirs", "visibility", "auto_match"])? {
            match entry.key {
                "dirs" => _ = self.skill_dirs.splice(..0, entry.located_texts()?),
                "auto_match" => {
                    self.auto_match = if self.env.flags.isolated {
                        self.auto_match
                    } else {
                        entry.flag()?
                    }
                }
                _ => {
                    for part in self.known(&entry, &["enabled", "max_skills_visible"])? {
                        match part.key {
                            "enabled" => self.show_skills = part.flag()?,
                            _ => self.visible_skills = part.count()? as usize,
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Without a `vetter`, a limit can only be tightened.
    pub(super) fn apply_limits(
        &mut self,
        node: &Node,
        mut vetter: Option<&mut Vetter>,
    ) -> Read<()> {
        let keys = match node.key {
            "limits" => [
                "max_turns",
                "shell_timeout",
                "hook_timeout",
                "stream_timeout",
            ],
            _ => ["max_depth", "max_parallel", "max_sessions", "nested"],
        };
        for entry in self.known(node, &keys)? {
            fn set<T: PartialOrd>(slot: &mut T, value: T, may_loosen: impl FnOnce() -> bool) {
                if value <= *slot || may_loosen() {
                    *slot = value;
                }
            }
            let mut trusted = || {
                let text = format!("{}.{}: {}", node.key, entry.key, entry.value);
                vetter
                    .as_mut()
                    .is_some_and(|vetter| vetter.admits(TrustKind::Setting, text, &entry.origin()))
            };
            let positive = || {
                entry
                    .count()
                    .ok()
                    .filter(|count| *count > 0)
                    .ok_or_else(|| entry.wants("a whole number above 0"))
            };
            let limits = &mut self.limits;
            match entry.key {
                "max_turns" => set(&mut limits.max_turns, positive()?, trusted),
                "shell_timeout" => set(&mut limits.shell_timeout, entry.seconds()?, trusted),
                "stream_timeout" => set(&mut limits.stream_timeout, entry.seconds()?, trusted),
                "max_depth" => set(&mut limits.max_depth, entry.count()?, trusted),
                "max_parallel" => set(&mut limits.max_parallel, positive()?, trusted),
                "max_sessions" => set(&mut limits.max_sessions, positive()?, trusted),
                "nested" => set(&mut self.nested_delegation, entry.flag()?, trusted),
                // A hook that times out lets the call go on, so less time is not tighter.
                _ => {
                    limits.hook_timeout = Some(entry.seconds()?)
                        .filter(|_| trusted())
                        .unwrap_or(limits.hook_timeout)
                }
            }
        }
        Ok(())
    }

    fn apply_search(&mut self, node: &Node, vetter: &mut Vetter) -> Read<()> {
        for entry in self.known(node, &["searxng", "brave_key_env"])? {
            let text = entry.text()?;
            if vetter.admits(
                TrustKind::Provider,
                format!("web_search.{}: {text}", entry.key),
                &entry.origin(),
            ) {
                self.web_search = match entry.key {
                    "searxng" => Some(WebSearch::Searxng(text)),
                    _ => self
                        .env
                        .get(&text)
                        .map(|key| WebSearch::Brave(Secret(key.to_owned()))),
                };
            }
        }
        Ok(())
    }

    /// The entries that have a value and one of these keys. Any other key gets a warning.
    pub(super) fn known<'a>(
        &mut self,
        node: &Node<'a>,
        keys: &[&'static str],
    ) -> Read<Vec<Node<'a>>> {
        let mut known = Vec::new();
        for mut entry in node.entries()? {
            match keys.iter().find(|key| **key == entry.key.replace('-', "_")) {
                Some(key) => {
                    entry.key = key;
                    known.extend((!entry.value.is_null()).then_some(entry));
                }
                None => self.unknown(&entry, entry.key, keys),
            }
        }
        Ok(known)
    }

    fn unknown(&mut self, at: &Node, word: &str, known: &[&str]) {
        let hint = suggest(
            word,
            known.iter().copied(),
            "remove it; the manual lists what is known",
        );
        self.diagnostics.push(Diagnostic::new(
            Code::UnknownSetting,
            &at.origin(),
            format!("unknown setting `{word}`"),
            hint,
        ));
    }
}
