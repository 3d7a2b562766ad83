//! `hipskip inspect`: what each kernel in a file does to its arguments.

mod json;
mod progress;
mod rewrite;
mod select;
mod table;
mod view;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use rayon::prelude::*;

use self::progress::Progress;
use self::select::{Arch, Selected, Selector};
use self::table::Table;
use self::view::{KernelView, ObjectView};
use super::Outcome;
use crate::analysis::Metadata;
use crate::code::{self, Container, Kernel, Plain, demangle};

const EXAMPLES: &str = "Examples:
  hipskip inspect ./solver                                 every kernel, for every target
  hipskip inspect librocsparse.so --arch gfx90a:xnack- --kernel csrmv
  hipskip inspect kernels.hsaco --json | jq '.code_objects[].kernels[] | select(.unknown_writes).name'
  hipskip inspect kernels.hipfb --arch gfx942 --rewrite checked.hsaco";

/// The command line of `inspect`.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// A program, library, object file, archive, offload bundle, code object, SPIR-V or bitcode
    file: PathBuf,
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

/// Runs the subcommand.
pub fn run(options: &Options) -> Outcome {
    let container = Container::open(&options.file)?;
    let selector = Selector::new(&container, options.arch);
    if let Some(path) = &options.rewrite {
        rewrite::write(&selector, &options.file, path)?;
    }
    let colour = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    let progress = Progress::new(container.bundles().len());
    let inspection =
        Inspection { options, container: &container, selector: &selector, progress, table: Table { colour } };
    let tally = inspection.print().map_err(|error| format!("cannot write the output: {error}"))?;
    match &options.kernel {
        _ if tally.errors > 0 => Ok(ExitCode::FAILURE),
        _ if tally.objects > 0 => Ok(ExitCode::SUCCESS),
        Some(text) if tally.filtered > 0 => {
            Err(format!("{}: no kernel's name contains `{}`", Plain(container.name()), Plain(text)).into())
        }
        _ => Err(selector.explain_nothing()),
    }
}

struct Inspection<'a> {
    options: &'a Options,
    container: &'a Container,
    selector: &'a Selector<'a>,
    progress: Progress,
    table: Table,
}

/// What became of the code objects so far.
#[derive(Default)]
struct Tally {
    objects: usize,
    filtered: usize,
    errors: usize,
}

/// One code object as text, in parts; empty if `--kernel` leaves nothing of it.
type Rendered = code::Result<Vec<Vec<u8>>>;

impl Inspection<'_> {
    /// Analyses a few bundles at a time on all cores, and prints them in order. A damaged entry hides no other.
    fn print(&self) -> io::Result<Tally> {
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        let mut tally = Tally::default();
        for bundles in self.container.bundles().chunks(4 * rayon::current_num_threads()) {
            let render = |bundle| {
                let chosen = self.selector.choose(bundle).into_par_iter();
                let rendered: Vec<Rendered> = chosen.map(|entry| self.render(&self.selector.load(&entry?)?)).collect();
                self.progress.bundle_done();
                rendered
            };
            let objects = bundles.par_iter().flat_map(render).collect();
            self.progress.suspend(|| self.emit(objects, &mut out, &mut tally).and_then(|()| out.flush()))?;
        }
        if self.options.json && tally.objects > 0 {
            out.write_all(json::END)?;
        }
        out.flush()?;
        Ok(tally)
    }

    fn emit(&self, objects: Vec<Rendered>, out: &mut dyn Write, tally: &mut Tally) -> io::Result<()> {
        for object in objects {
            match object {
                Ok(parts) if parts.is_empty() => tally.filtered += 1,
                Ok(parts) => {
                    out.write_all(match (self.options.json, tally.objects) {
                        (true, 0) => json::START,
                        (true, _) => json::BETWEEN,
                        (false, 0) => b"",
                        (false, _) => b"\n",
                    })?;
                    parts.iter().try_for_each(|part| out.write_all(part))?;
                    tally.objects += 1;
                }
                Err(error) => {
                    eprintln!("hipskip: {error}");
                    tally.errors += 1;
                }
            }
        }
        Ok(())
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
