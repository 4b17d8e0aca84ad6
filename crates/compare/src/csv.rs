//! The table for spreadsheets.

use crate::{Group, Metric, Row, Summary, Work};

impl Summary {
    /// One line for each row, with figures in seconds and bytes, and an empty field for what was not measured.
    ///
    /// If runs differ clearly in their instructions, three more columns say how. The strategies' own counters come last.
    pub fn to_csv(&self) -> String {
        let has_work = self.has_unlike_instructions();
        let counters = self.counter_names();
        let point = self.groups.first().map_or(&[][..], |group| &group.point);
        let mut header = vec!["workload".to_owned(), "arguments".to_owned()];
        header.extend(point.iter().map(|(key, _)| csv_text(key)));
        header.extend(["variant", "seeds", "problem"].map(str::to_owned));
        for (name, ..) in Metric::OVERHEADS.map(Metric::names) {
            header.extend([format!("{name}_ratio"), format!("{name}_ratio_margin")]);
        }
        header.extend(raw_metrics().map(Metric::names).map(|(name, unit, _)| format!("{name}{unit}")));
        if has_work {
            header.extend(["work", "instructions", "instructions_ratio"].map(str::to_owned));
        }
        header.extend(counters.iter().map(|name| csv_text(&format!("counter_{name}"))));

        let line = |(group, row): (&Group, &Row)| {
            let mut fields = common_fields(group, row);
            if has_work {
                fields.extend(work_fields(group, row));
            }
            fields.extend(counters.iter().map(|name| number(row.counter(name).map(|count| count.mean))));
            fields
        };
        let rows = self.all_groups().flat_map(|group| group.rows.iter().map(move |row| (group, row)));
        std::iter::once(header).chain(rows.map(line)).map(|fields| fields.join(",") + "\r\n").collect()
    }
}

fn raw_metrics() -> impl Iterator<Item = Metric> {
    Metric::ALL.into_iter().filter(|metric| *metric != Metric::Instructions)
}

fn number(value: Option<f64>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn common_fields(group: &Group, row: &Row) -> Vec<String> {
    let mut fields = vec![csv_text(&group.workload), csv_text(&group.arguments.join(" "))];
    fields.extend(group.point.iter().map(|(_, value)| csv_text(value)));
    fields.push(csv_text(&row.variant));
    fields.push(number((!row.runs.is_empty()).then_some(row.runs.len() as f64)));
    fields.push(row.problem.as_ref().map(|problem| csv_text(&problem.to_string())).unwrap_or_default());
    for ratio in Metric::OVERHEADS.map(|metric| row.ratio(metric)) {
        fields.extend([number(ratio.map(|ratio| ratio.mean)), number(ratio.and_then(|ratio| ratio.margin))]);
    }
    fields.extend(raw_metrics().map(|metric| number(row.value(metric).map(|value| value.mean))));
    fields
}

fn work_fields(group: &Group, row: &Row) -> [String; 3] {
    let work = match group.work {
        _ if row.runs.is_empty() || row.problem.is_some() => "",
        Work::Equal => "equal",
        Work::Scaled => "scaled",
        Work::Unequal => "unequal",
    };
    let count = row.value(Metric::Instructions).map(|count| count.mean);
    let ratio = row.ratio(Metric::Instructions).map(|ratio| ratio.mean);
    [work.to_owned(), number(count), number(ratio)]
}

/// Quotes a field as RFC 4180 does. An apostrophe goes before what a spreadsheet would run as a formula.
fn csv_text(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let text = if is_formula { format!("'{text}") } else { text.to_owned() };
    if text.contains([',', ';', '"', '\t', '\r', '\n']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}

#[cfg(test)]
mod tests {
    use super::csv_text;

    #[test]
    fn a_spreadsheet_reads_every_field_as_text() {
        let fields = ["lua", "=1+1", " @SUM(A1)", "-n 5", "a,\"b\"", "x;=1", "two\nlines"].map(csv_text);
        assert_eq!(fields, ["lua", "'=1+1", "' @SUM(A1)", "'-n 5", r#""a,""b""""#, "\"x;=1\"", "\"two\nlines\""]);
    }
}
