//! The settings that a plan tries: a grid, or random draws.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Number, Value};
use tagloom::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::run::Table;
use crate::error;

#[derive(Debug, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a list of values, or a range such as { from = 0.1, to = 0.5 }"
)]
pub(super) enum Choices {
    Listed(Vec<Value>),
    Range {
        from: Number,
        to: Number,
        #[serde(default)]
        log: bool,
    },
}

pub(super) type Search = IndexMap<String, Choices>;

impl Choices {
    /// The value at `share` of the way through them, from 0 to below 1.
    fn at(&self, share: f64) -> Value {
        let (from, to, log) = match self {
            Choices::Listed(values) => return values[(share * values.len() as f64) as usize].clone(),
            Choices::Range { from, to, log } => (from, to, *log),
        };
        let is_whole = from.is_u64() && to.is_u64();
        let (from, to) = (from.as_f64().unwrap_or(0.0), to.as_f64().unwrap_or(0.0) + f64::from(is_whole));
        let value = if log { from * (to / from).powf(share) } else { from + (to - from) * share };
        // Three digits, so that the value can be read in a table and typed again.
        if is_whole { (value as u64).into() } else { format!("{value:.2e}").parse().unwrap_or(value).into() }
    }

    fn check(&self, name: &str, is_random: bool) -> Result<()> {
        let fault = match self {
            Choices::Listed(values) if values.is_empty() => ("has no values", "list at least one"),
            Choices::Range { .. } if !is_random => {
                ("is a range", "add `trials` for a random search, or list the values")
            }
            Choices::Range { from, to, log }
                if from.as_f64() > to.as_f64() || (*log && from.as_f64() <= Some(0.0)) =>
            {
                ("is no range", "give the smaller end first, and with `log` keep it above 0")
            }
            _ => return Ok(()),
        };
        Err(error(format!("the search's `{}` {}", tagloom_corpus::printable(name), fault.0), fault.1))
    }
}

/// Every combination, or so many different `trials`. A grid is cut off after `most`.
///
/// A setting's draws depend on its name alone, so more trials keep the earlier ones.
pub(super) fn candidates(search: &Search, trials: Option<usize>, most: usize) -> Result<Vec<Table>> {
    search.iter().try_for_each(|(name, choices)| choices.check(name, trials.is_some()))?;
    if let Some(trials) = trials.map(|trials| trials.min(most)) {
        let draw = |number: u64| {
            let share =
                |name: &str| (xxh3_64_with_seed(name.as_bytes(), number) >> 11) as f64 / (1_u64 << 53) as f64;
            search.iter().map(|(name, choices)| (name.clone(), choices.at(share(name)))).collect::<Table>()
        };
        // A small grid has fewer different settings than there are trials.
        let mut distinct = indexmap::IndexSet::new();
        for table in (0..20 * trials as u64 + 1000).map(draw) {
            if distinct.insert(table) && distinct.len() == trials {
                break;
            }
        }
        return Ok(distinct.into_iter().collect());
    }
    let mut grid = vec![Table::new()];
    for (name, choices) in search {
        let Choices::Listed(values) = choices else { continue };
        let with = |table: &Table, value: &Value| {
            table.clone().into_iter().chain([(name.clone(), value.clone())]).collect()
        };
        grid = grid
            .iter()
            .flat_map(|table| values.iter().map(move |value| with(table, value)))
            .take(most)
            .collect();
    }
    Ok(grid)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tried(search: &str, trials: Option<usize>) -> Vec<Table> {
        candidates(&toml::from_str(search).unwrap(), trials, 1000).unwrap()
    }

    #[test]
    fn a_grid_has_every_combination_and_trials_never_repeat_one() {
        let search = "a = [1, 2, 3]\nb = ['x', 'y']";
        let (grid, drawn) = (tried(search, None), tried(search, Some(50)));
        assert!(grid.len() == 6 && drawn.len() == 6 && grid.iter().all(|table| drawn.contains(table)));
    }

    #[test]
    fn draws_fill_their_ranges_and_more_trials_keep_the_first() {
        let search = "depth = { from = 1, to = 3 }\nrate = { from = 1e-4, to = 1e-2, log = true }";
        let drawn = tried(search, Some(300));
        assert_eq!(tried(search, Some(7)), drawn[..7]);
        let count = |holds: &dyn Fn(&Table) -> bool| drawn.iter().filter(|table| holds(table)).count();
        assert!((1..=3).all(|depth| (75..125).contains(&count(&|table| table["depth"] == depth))));
        assert!((120..180).contains(&count(&|table| table["rate"].as_f64() < Some(1e-3))));
        assert_eq!(count(&|table| (1e-4..=1e-2).contains(&table["rate"].as_f64().unwrap())), 300);
    }
}
