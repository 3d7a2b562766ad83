//! `hipskip inspect`: what each kernel in a file does to its arguments.

mod json;
mod output;
mod progress;
mod rewrite;
mod select;
mod table;
mod view;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use rayon::prelude::*;

use self::output::Output;
use self::progress::Progress;
use self::select::{Arch, Selected, Selector};
use self::table::Table;
use self::view::{KernelView, ObjectView};
use super::{Failure, Outcome};
use crate::analysis::Metadata;
use crate::code::{self, Container, Kernel, Plain, demangle};

const EXAMPLES: &str = "Examples:
  hipskip inspect ./solver                                 every kernel, for every target
  hipskip inspect librocsparse.so --arch gfx90a:xnack- --kernel csrmv
  hipskip inspect build/*.o --kernel stencil
  hipskip inspect kernels.hsaco --json | jq '.code_objects[].kernels[] | select(.unknown_writes).name'
  hipskip inspect kernels.hipfb --arch gfx942 --rewrite checked.hsaco";

/// The command line of `inspect`.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Programs, libraries, object files, static archives, offload bundles, code objects, SPIR-V or bitcode
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Show only the code that this GPU runs, such as gfx942 or gfx90a:xnack-; or amdgcnspirv
    #[arg(long)]
    arch: Option<Arch>,
    /// Show only kernels whose mangled or demangled name contains TEXT
    #[arg(long, value_name = "TEXT")]
    kernel: Option<String>,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
    /// Classify from machine code alone
    #[arg(long)]
    ignore_metadata: bool,
    /// Also write the code object, with its atomics checked, to PATH; or several, if PATH is a folder
    #[arg(long, value_name = "PATH")]
    rewrite: Option<PathBuf>,
}

/// Runs the subcommand. A file that cannot be read hides no other.
pub fn run(options: &Options) -> Outcome {
    if options.rewrite.is_some() && options.files.len() > 1 {
        return Err("--rewrite takes one file at a time".into());
    }
    let mut output = Output::new(options.json);
    let unmatched = print_files(options, &mut output).map_err(|error| format!("cannot write the output: {error}"))?;
    // A search through many files succeeds if any of them has what was asked for.
    if output.objects == 0 {
        for reason in unmatched {
            output.fail(reason);
        }
    }
    Ok(if output.failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Returns, for each file of which `--arch` and `--kernel` left nothing, the reason.
fn print_files(options: &Options, output: &mut Output) -> io::Result<Vec<Failure>> {
    let colour = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    let mut unmatched = Vec::new();
    for file in &options.files {
        let container = match open(file, options) {
            Ok(container) => container,
            Err(error) => {
                output.fail(error);
                continue;
            }
        };
        let inspection = Inspection {
            options,
            selector: Selector::new(&container, options.arch),
            progress: Progress::new(container.bundles().len()),
            table: Table { colour },
        };
        let tally = inspection.print(output)?;
        if tally.shown == 0 && tally.damaged == 0 {
            unmatched.push(inspection.explain_nothing(&tally));
        }
    }
    output.finish()?;
    Ok(unmatched)
}

fn open(file: &Path, options: &Options) -> Result<Container, Failure> {
    let container = Container::open(file)?;
    if let Some(path) = &options.rewrite {
        rewrite::write(&Selector::new(&container, options.arch), file, path)?;
    }
    Ok(container)
}

/// The work on one file.
struct Inspection<'a> {
    options: &'a Options,
    selector: Selector<'a>,
    progress: Progress,
    table: Table,
}

/// What became of a file's code objects.
#[derive(Default)]
struct Tally {
    shown: usize,
    filtered: usize,
    damaged: usize,
}

/// One code object as text, in parts; empty if `--kernel` leaves nothing of it.
type Rendered = code::Result<Vec<Vec<u8>>>;

impl Inspection<'_> {
    /// Analyses a few bundles at a time on all cores, and prints them in order. A damaged entry hides no other.
    fn print(&self, output: &mut Output) -> io::Result<Tally> {
        let mut tally = Tally::default();
        for bundles in self.selector.container.bundles().chunks(4 * rayon::current_num_threads()) {
            let render = |bundle| {
                let chosen = self.selector.choose(bundle).into_par_iter();
                let rendered: Vec<Rendered> = chosen.map(|entry| self.render(&self.selector.load(&entry?)?)).collect();
                self.progress.bundle_done();
                rendered
            };
            let objects = bundles.par_iter().flat_map(render).collect();
            self.progress.suspend(|| Self::emit(objects, output, &mut tally))?;
        }
        Ok(tally)
    }

    fn emit(objects: Vec<Rendered>, output: &mut Output, tally: &mut Tally) -> io::Result<()> {
        for object in objects {
            match object {
                Ok(parts) if parts.is_empty() => tally.filtered += 1,
                Ok(parts) => {
                    output.object(&parts)?;
                    tally.shown += 1;
                }
                Err(error) => {
                    output.fail(error);
                    tally.damaged += 1;
                }
            }
        }
        output.flush()
    }

    fn explain_nothing(&self, tally: &Tally) -> Failure {
        let file = Plain(self.selector.container.name());
        match &self.options.kernel {
            Some(text) if tally.filtered > 0 => format!("{file}: no kernel's name contains `{}`", Plain(text)).into(),
            _ => self.selector.explain_nothing(),
        }
    }

    fn render(&self, selected: &Selected) -> Rendered {
        let Options { kernel: filter, json, ignore_metadata, .. } = self.options;
        let object = &selected.object;
        let wanted = |kernel: &&Kernel| {
            filter.as_ref().is_none_or(|text| kernel.name.contains(text) || demangle(&kernel.name).contains(text))
        };
        let metadata = if *ignore_metadata { Metadata::Ignore } else { Metadata::Use };
        let render = |kernel| {
            let view = KernelView::new(object, kernel, metadata);
            self.progress.kernel_done();
            if *json { json::kernel(&view) } else { self.table.kernel(&view) }
        };
        let kernels: Vec<Vec<u8>> = object.kernels().par_iter().filter(wanted).map(render).collect();
        let view = ObjectView::new(selected);
        Ok(match json {
            _ if kernels.is_empty() && filter.is_some() => Vec::new(),
            true => json::object(&view, kernels),
            false => self.table.object(&view, kernels),
        })
    }
}
