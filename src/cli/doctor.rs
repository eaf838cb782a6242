//! `models` and `doctor`: what is set up, and what is not.

use std::sync::Arc;

use serde_json::json;

use super::{Exit, output};
use crate::catalog::{Health, Library};
use crate::definition::model::{ModelId, TABLE_DATE};
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::process::Job;
use crate::provider::offered_models;
use crate::session::{sandbox_caveat, trust_items};
use crate::store::journal;
use crate::text::{compact_number, count};
use crate::tool::mcp::{Hub, START_WAIT};

pub async fn models(library: Arc<Library>, as_json: bool) -> Result<Exit> {
    let catalog = library.current();
    let (models, spinner) = (
        &catalog.settings.models,
        output::spinner("asking the providers".to_owned()),
    );
    let offers = offered_models(&models.providers).await;
    drop(spinner);
    let facts = |provider: &str, id: &str| models.facts(&ModelId::new(provider, id));
    if as_json {
        let model = |provider: &str, id: &String| {
            let facts = facts(provider, id);
            json!({"id": format!("{provider}/{id}"), "window": facts.window, "maxOutput": facts.max_output, "price": facts.price.map(|price| json!({"input": price.input, "output": price.output}))})
        };
        let offer = |offer: &crate::provider::Offer| json!({"provider": offer.provider, "advice": offer.advice, "models": offer.models.iter().map(|id| model(&offer.provider, id)).collect::<Vec<_>>()});
        return output::json(&offers.iter().map(offer).collect::<Vec<_>>());
    }
    let rows = offers.iter().flat_map(|offer| {
        let listed = offer.models.iter().map(|id| {
            let facts = facts(&offer.provider, id);
            let price = facts
                .price
                .map(|price| format!("${} in, ${} out", price.input, price.output));
            [
                format!("{}/{id}", offer.provider),
                facts.window.map(compact_number).unwrap_or_default(),
                price.unwrap_or_default(),
            ]
        });
        listed.chain(
            offer
                .advice
                .iter()
                .map(|advice| [offer.provider.clone(), String::new(), advice.clone()]),
        )
    });
    output::table(
        [
            "MODEL",
            "WINDOW",
            &format!("PRICE PER MILLION TOKENS ({TABLE_DATE}), OR WHAT TO DO"),
        ],
        rows,
    );
    Ok(Exit::Success)
}

pub async fn doctor(library: Arc<Library>, as_json: bool) -> Result<Exit> {
    let (catalog, env) = (library.current(), &library.env);
    let (settings, plan) = (&catalog.settings, Plan::profile(&catalog));
    let mut checks = vec![(Health::Ok, "project", env.project.display().to_string())];
    let mut check = |topic, outcome: Result<String>, failure| {
        checks.push(outcome.map_or_else(
            |error| (failure, topic, error.in_full()),
            |detail| (Health::Ok, topic, detail),
        ))
    };
    let files: Vec<_> = settings
        .files
        .iter()
        .filter(|file| file.exists() && !file.starts_with(&env.data))
        .map(|file| env.show(file))
        .collect();
    check(
        "settings",
        settings.sound().map(|()| {
            if files.is_empty() {
                "none".to_owned()
            } else {
                files.join(", ")
            }
        }),
        Health::Broken,
    );
    check(
        "profile",
        plan.as_ref()
            .map(|plan| plan.name().to_owned())
            .map_err(Clone::clone),
        Health::Broken,
    );
    let keys: Vec<_> = settings
        .models
        .providers
        .iter()
        .filter(|provider| provider.key.is_some())
        .map(|provider| provider.name.as_str())
        .collect();
    check(
        "keys",
        Ok(if keys.is_empty() {
            "none is set".to_owned()
        } else {
            format!("set for {}", keys.join(", "))
        }),
        Health::Ok,
    );
    plan.iter().for_each(|plan| {
        check(
            "model",
            plan.model.clone().map(|choice| choice.shown),
            Health::Warning,
        )
    });
    let broken = catalog
        .listings()
        .filter(|listing| listing.ensure_valid().is_err())
        .count();
    let found = format!(
        "{}, {}",
        count(catalog.agents.usable().count(), "agent"),
        count(catalog.skills.usable().count(), "skill")
    );
    check(
        "definitions",
        if broken == 0 {
            Ok(found)
        } else {
            Err(Error::new(format!("{found}; {broken} broken")).hint("see `greenroom check`"))
        },
        Health::Warning,
    );
    catalog
        .problems
        .iter()
        .for_each(|problem| check("folders", Err(problem.into()), Health::Warning));
    let off = trust_items(&catalog)
        .iter()
        .filter(|each| !each.trusted)
        .count();
    check(
        "trust",
        if off == 0 {
            Ok("nothing is off".to_owned())
        } else {
            Err(Error::new(format!("{} off", count(off, "item")))
                .hint("see `greenroom trust --list`"))
        },
        Health::Warning,
    );
    let mode = plan
        .as_ref()
        .map(|plan| format!("Landlock, mode {}", plan.sandbox))
        .unwrap_or_default();
    check(
        "sandbox",
        sandbox_caveat(env).map_or(Ok(mode), |caveat| Err(Error::new(caveat))),
        Health::Warning,
    );
    let runs = journal::runs_folder(env);
    let writable = crate::disk::make_private(&runs).and_then(|()| tempfile::tempfile_in(&runs));
    check(
        "runs",
        writable
            .map(|_| env.show(&runs))
            .map_err(Error::io("write to", &runs)),
        Health::Broken,
    );
    for program in ["bash", "git"] {
        let version = Job::new([program, "--version"], &env.cwd, settings.child_variables())
            .output(1_000)
            .await;
        check(
            program,
            version
                .map(|output| {
                    String::from_utf8_lossy(&output.stdout)
                        .lines()
                        .next()
                        .unwrap_or_default()
                        .to_owned()
                })
                .map_err(Error::new),
            Health::Warning,
        );
    }
    let (hub, spinner) = (
        Hub::default(),
        output::spinner("starting MCP servers".to_owned()),
    );
    let agents: Vec<_> = catalog
        .agents
        .usable()
        .filter(|entry| !entry.parsed().mcp.is_empty())
        .filter_map(|entry| Plan::root(entry.parsed(), &catalog).ok())
        .collect();
    let mut connections: Vec<_> = plan
        .iter()
        .chain(&agents)
        .flat_map(|plan| &plan.servers)
        .map(|server| hub.connect(server, settings))
        .collect();
    connections.sort_by_key(Arc::as_ptr);
    connections.dedup_by_key(|connection| Arc::as_ptr(connection));
    for (connection, tools) in connections.iter().zip(
        futures_util::future::join_all(connections.iter().map(|each| each.tools(START_WAIT))).await,
    ) {
        check(
            "mcp",
            tools
                .map(|tools| format!("{}: {}", connection.server.name, count(tools.len(), "tool")))
                .map_err(Error::new),
            Health::Broken,
        );
    }
    hub.close().await;
    drop(spinner);
    if as_json {
        output::json(
            &checks
                .iter()
                .map(|(status, topic, detail)| json!({"topic": topic, "status": status, "detail": detail}))
                .collect::<Vec<_>>(),
        )?;
    } else {
        checks.iter().for_each(|(health, topic, detail)| {
            output::line(format!(
                "{} {topic:<12} {detail}",
                ['✓', '!', '✗'][*health as usize]
            ))
        });
    }
    Ok(Exit::unless(
        checks.iter().any(|(health, ..)| *health == Health::Broken),
    ))
}
