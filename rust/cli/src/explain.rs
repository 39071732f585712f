//! `explain`: the built-in packs, and the reference of ops and facts.

use cudaxform_driver::load_rules;
use cudaxform_engine::{PACKS, Settings, reference};
use miette::Result;

pub fn topic(topic: Option<&str>) -> Result<String> {
    let Some(topic) = topic else {
        let rows = PACKS.iter().map(|pack| {
            format!(
                "builtin:{:16} {}\n",
                pack.name,
                pack.load().about.trim().lines().next().unwrap_or("")
            )
        });
        return Ok(rows.collect::<String>()
            + "\n`cudaxform explain NAME` describes a pack or a rule file; `patterns`, `ops` and `facts` give the reference.\n");
    };
    let name = topic.strip_prefix("builtin:").unwrap_or(topic);
    Ok(match (name, PACKS.iter().find(|pack| pack.name == name)) {
        ("ops", _) => reference::ops(),
        ("patterns", _) => reference::patterns(),
        ("facts", _) => reference::facts(),
        (_, Some(pack)) => reference::describe(&pack.load()),
        _ if topic.ends_with(".toml") => {
            reference::describe(&load_rules(topic.into(), &Settings::new())?)
        }
        _ => reference::describe(&load_rules(
            format!("builtin:{name}").as_str().into(),
            &Settings::new(),
        )?),
    })
}
