//! The tables of an experiment, in Markdown, LaTeX and CSV.

use tagloom_corpus::guard_formula;

use super::escape::{escape_latex, escape_markdown};
use super::remarks;
use super::summary::{Cell, CorpusSummary, Row};

const SIGNIFICANCE_LEVEL: f64 = 0.05;

/// How one markup language writes a table's cells.
struct Style {
    /// Escapes users' text.
    escape: fn(&str) -> String,
    bold: fn(String) -> String,
    plus_minus: &'static str,
    significant: &'static str,
    incomplete: &'static str,
}

const MARKDOWN: Style = Style {
    escape: escape_markdown,
    bold: |cell| format!("**{cell}**"),
    plus_minus: " ± ",
    significant: "†",
    incomplete: "‡",
};
const LATEX: Style = Style {
    escape: escape_latex,
    bold: |cell| format!("\\textbf{{{cell}}}"),
    plus_minus: "\\,$\\pm$\\,",
    significant: "$^\\dagger$",
    incomplete: "$^\\ddagger$",
};

/// Names the amount of training data of a row. A size beyond the corpus is shown as all of it.
fn size_label(row: &Row) -> String {
    let size = match row.size {
        Some(size) if size <= row.sentences => size.to_string(),
        _ if row.sentences == 0 => "all".into(),
        _ => format!("all ({})", row.sentences),
    };
    row.share.map_or(size.clone(), |share| format!("{size}, {}% with token labels", share.percent()))
}

fn percent(fraction: f64) -> String {
    format!("{:.1}", 100.0 * fraction)
}

impl Style {
    fn header(&self, first: &[&str], corpus: &CorpusSummary) -> Vec<String> {
        first.iter().copied().chain(corpus.systems.iter().map(String::as_str)).map(self.escape).collect()
    }

    /// One system's score on one layer, in bold if it rounds to the same as the `best` of its row.
    fn cell(&self, cell: &Cell, layer: &str, best: Option<f64>) -> Option<String> {
        let score = cell.scores.get(layer)?;
        let mut text = percent(score.mean);
        if best.is_some_and(|best| percent(best) == text) {
            text = (self.bold)(text);
        }
        if let Some(deviation) = score.deviation {
            text += &format!("{}{}", self.plus_minus, percent(deviation));
        }
        if score.p.is_some_and(|p| p < SIGNIFICANCE_LEVEL) {
            text += self.significant;
        }
        if cell.is_incomplete() {
            text += self.incomplete;
        }
        Some(text)
    }

    fn row(&self, corpus: &CorpusSummary, layer: &str, row: &Row) -> Vec<String> {
        let scores = row.cells.values().filter_map(|cell| cell.scores.get(layer));
        let best = scores.map(|score| score.mean).reduce(f64::max).filter(|_| corpus.systems.len() > 1);
        let cells = corpus.systems.iter().map(|system| {
            row.cells.get(system).and_then(|cell| self.cell(cell, layer, best)).unwrap_or("n/a".into())
        });
        [(self.escape)(layer), (self.escape)(&size_label(row))].into_iter().chain(cells).collect()
    }

    /// The cells of a table, as `[layer][size][column]`.
    fn body(&self, corpus: &CorpusSummary) -> Vec<Vec<Vec<String>>> {
        let rows = |layer: &String| corpus.rows.iter().map(|row| self.row(corpus, layer, row)).collect();
        corpus.layers.iter().map(rows).collect()
    }

    fn caption(&self, corpus: &CorpusSummary, baseline: &str) -> String {
        let cells = || corpus.rows.iter().flat_map(|row| row.cells.values());
        let seeds =
            corpus.rows.iter().filter_map(|row| Some(row.cells.values().next()?.planned_seeds.to_string()));
        let mut seeds: Vec<String> = seeds.collect();
        if seeds.iter().all(|count| *count == seeds[0]) {
            seeds.truncate(1);
        }
        let by_size = if seeds.len() > 1 { ", by size" } else { "" };
        let mut caption =
            format!("Test F1, as mean and standard deviation over seeds ({}{by_size}).", seeds.join(", "));
        if corpus.systems.len() > 1 {
            let baseline = (self.escape)(baseline);
            caption += &format!(
                " {} differs from {baseline} at the {SIGNIFICANCE_LEVEL} level, in a paired test.",
                self.significant
            );
        }
        if cells().any(Cell::is_incomplete) {
            caption += &format!(" {} lacks some of its seeds.", self.incomplete);
        }
        caption
    }
}

fn markdown_table(header: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
    let rule = vec!["---".into(); header.len()];
    [header, rule].into_iter().chain(rows).map(|cells| format!("| {} |\n", cells.join(" | "))).collect()
}

/// A section for each corpus, with its scores and, after a search, the chosen settings.
pub(crate) fn markdown(corpora: &[CorpusSummary], baseline: &str) -> String {
    let section = |corpus: &CorpusSummary| {
        let title = format!("## {}\n\n", escape_markdown(&corpus.name));
        if corpus.layers.is_empty() {
            return title + "No run is finished.\n";
        }
        let scores = markdown_table(
            MARKDOWN.header(&["layer", "sentences"], corpus),
            MARKDOWN.body(corpus).into_iter().flatten(),
        );
        let mut text = format!("{title}{scores}\n{}\n", MARKDOWN.caption(corpus, baseline));
        if corpus.rows.iter().flat_map(|row| row.cells.values()).any(|cell| !cell.chosen.is_empty()) {
            let chosen = |row: &Row| {
                let of_system =
                    |system| row.cells.get(system).map_or("n/a".into(), |cell| escape_markdown(&cell.chosen));
                [size_label(row)].into_iter().chain(corpus.systems.iter().map(of_system)).collect()
            };
            text += "\nThe settings with the best mean on dev:\n\n";
            text += &markdown_table(MARKDOWN.header(&["sentences"], corpus), corpus.rows.iter().map(chosen));
        }
        text + &remarks::markdown(corpus)
    };
    corpora.iter().map(section).collect::<Vec<_>>().join("\n")
}

/// A table for each corpus that has a finished run.
pub(crate) fn latex(corpora: &[CorpusSummary], baseline: &str) -> String {
    let mut text = String::from("% Needs \\usepackage{booktabs}.\n");
    let line = |cells: &Vec<String>| format!("{} \\\\\n", cells.join(" & "));
    for corpus in corpora.iter().filter(|corpus| !corpus.layers.is_empty()) {
        text += &format!(
            "\\begin{{table}}\n\\centering\n\\small\n\\begin{{tabular}}{{lr{}}}\n",
            "l".repeat(corpus.systems.len())
        );
        text += &format!("\\toprule\n{}", line(&LATEX.header(&["layer", "sentences"], corpus)));
        for mut rows in LATEX.body(corpus) {
            // Only a layer's first row names it.
            rows.iter_mut().skip(1).for_each(|row| row[0].clear());
            text += &format!("\\midrule\n{}", rows.iter().map(line).collect::<String>());
        }
        let caption = format!("{}. {}", escape_latex(&corpus.name), LATEX.caption(corpus, baseline));
        text += &format!("\\bottomrule\n\\end{{tabular}}\n\\caption{{{caption}}}\n\\end{{table}}\n");
    }
    text
}

/// A row for each corpus, layer, size and system, with scores as fractions.
pub(crate) fn csv(corpora: &[CorpusSummary]) -> Vec<u8> {
    let header = [
        "corpus",
        "layer",
        "size",
        "sentences",
        "system",
        "seeds",
        "dev_f1",
        "test_f1",
        "test_f1_sd",
        "p",
        "settings",
        "token_labels",
    ];
    let mut rows = vec![header.map(String::from)];
    for corpus in corpora {
        for (layer, row) in
            corpus.layers.iter().flat_map(|layer| corpus.rows.iter().map(move |row| (layer, row)))
        {
            for (system, cell) in &row.cells {
                let Some(score) = cell.scores.get(layer) else { continue };
                let [dev, test, deviation, p] = [score.dev, Some(score.mean), score.deviation, score.p]
                    .map(|value| value.map(|value| format!("{value:.4}")).unwrap_or_default());
                let [corpus, layer, system, chosen] =
                    [&corpus.name, layer, system, &cell.chosen].map(|text| guard_formula(text.into()));
                let size = row.size.map_or("all".into(), |size| size.to_string());
                rows.push([
                    corpus,
                    layer,
                    size,
                    row.sentences.to_string(),
                    system,
                    cell.finished_seeds.to_string(),
                    dev,
                    test,
                    deviation,
                    p,
                    chosen,
                    row.share.map(|share| share.fraction().to_string()).unwrap_or_default(),
                ]);
            }
        }
    }
    // Excel takes a file without a byte order mark for the local code page.
    let mut writer = ::csv::Writer::from_writer(Vec::from("\u{feff}"));
    // The last column is only for plans with shares.
    let has_shares = corpora.iter().flat_map(|corpus| &corpus.rows).any(|row| row.share.is_some());
    let width = header.len() - usize::from(!has_shares);
    rows.iter().for_each(|row| writer.write_record(&row[..width]).expect("memory takes rows of one length"));
    writer.into_inner().unwrap_or_default()
}
