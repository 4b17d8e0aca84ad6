//! The files and the table that `compare` and `merge` write.

use std::path::PathBuf;

use capsweep_compare::{Results, Summary};
use capsweep_outputs::{Files, Output};

use crate::failure::Failure;
use crate::{print, say};

/// The exit status when a run's output is not its baseline's.
const DISAGREEMENT: u8 = 1;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(super) struct OutputFlags {
    /// Write every run's report
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the table, with raw figures
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write one page with the table and the charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write each chart into this folder
    #[arg(long, value_name = "DIR")]
    svg: Option<PathBuf>,
    /// Print no table and no progress
    #[arg(long, short)]
    pub(super) quiet: bool,
}

impl OutputFlags {
    /// Whether they ask for `--json` and for no other file.
    pub(super) fn suit_a_shard(&self) -> bool {
        self.json.is_some() && [&self.csv, &self.html, &self.svg].into_iter().all(Option::is_none)
    }

    /// Finds a path that cannot be written before the runs take their time. `files` must know every input.
    pub(super) fn claim(&self, mut files: Files) -> Result<Outputs, Failure> {
        if let Some(folder) = &self.svg {
            std::fs::create_dir_all(folder).map_err(|error| Failure::write(folder, error))?;
        }
        let mut claim = |path: &Option<PathBuf>| path.as_ref().map(|path| files.output(path)).transpose();
        let json = claim(&self.json)?;
        let csv = claim(&self.csv)?;
        let html = claim(&self.html)?;
        Ok(Outputs { json, csv, html, svg: self.svg.clone(), files, is_quiet: self.quiet })
    }
}

pub(super) struct Outputs {
    json: Option<Output>,
    csv: Option<Output>,
    html: Option<Output>,
    svg: Option<PathBuf>,
    /// For the charts, whose names are known only after the runs.
    files: Files,
    is_quiet: bool,
}

impl Outputs {
    /// Writes all that it can, even if one file fails, and gives the status to exit with.
    pub(super) fn write(mut self, results: &Results) -> Result<u8, Failure> {
        // A shard may lack the baselines of its runs.
        if !results.is_complete() {
            self.json.map(|file| file.write(results.to_json())).transpose()?;
            return Ok(0);
        }
        let summary = Summary::new(results);
        let mut contents = Vec::new();
        contents.extend(self.json.map(|file| (Ok(file), results.to_json())));
        contents.extend(self.csv.map(|file| (Ok(file), summary.to_csv())));
        contents.extend(self.html.map(|file| (Ok(file), summary.to_html())));
        if let Some(folder) = &self.svg {
            let charts = summary.charts().into_iter();
            contents.extend(charts.map(|chart| (self.files.output(folder.join(chart.name + ".svg")), chart.svg)));
        }
        let written: Vec<_> = contents.into_iter().map(|(file, text)| file?.write(text)).collect();
        if !self.is_quiet {
            print(summary.to_string())?;
        }
        written.into_iter().collect::<Result<(), _>>()?;
        if summary.has_disagreement() {
            say(format_args!("the outputs differ; if the program prints times or addresses, add --no-check-output"));
            return Ok(DISAGREEMENT);
        }
        Ok(0)
    }
}
