//! The form for people.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};

use super::view::{ArgView, AtomicView, KernelView, ObjectView, UsageView};
use crate::code::{Access, ArgKind, Format, Plain, demangle};

const TITLE: Style = Style::new().bold().underline();
const NAME: Style = Style::new().bold();
const QUIET: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const WARNING: Style = AnsiColor::Yellow.on_default();

/// Names of any length come last on their line, so the columns before them have fixed widths.
pub(super) struct Table {
    pub colour: bool,
}

impl Table {
    fn style(&self, style: Style) -> Style {
        if self.colour { style } else { Style::new() }
    }

    pub fn object(&self, view: &ObjectView<'_>, kernels: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let form = match (view.version, view.format) {
            (Some(version), _) => format!("code object v{version}"),
            (None, Format::Spirv) => "SPIR-V".into(),
            (None, _) => "LLVM bitcode".into(),
        };
        let (title, count) = (self.style(TITLE), kernels.len());
        let plural = if count == 1 { "" } else { "s" };
        let head = format!("{title}{}: {}, {form}, {count} kernel{plural}{title:#}\n", Plain(view.file), view.target);
        [head.into_bytes()].into_iter().chain(kernels).collect()
    }

    pub fn kernel(&self, view: &KernelView<'_>) -> Vec<u8> {
        let mut text = String::new();
        self.write_kernel(&mut text, view).expect("writing to a string succeeds");
        text.into_bytes()
    }

    fn write_kernel(&self, out: &mut String, view: &KernelView<'_>) -> std::fmt::Result {
        let (name, quiet, warning) = (self.style(NAME), self.style(QUIET), self.style(WARNING));
        writeln!(out, "\n{name}{}{name:#}", Plain(&view.demangled))?;
        let width = view.args.iter().map(|arg| arg.kind.as_str().len()).max().unwrap_or(0).max("global_buffer".len());
        if !view.args.is_empty() {
            writeln!(out, "  {quiet}arg  offset  size  {:width$}  access      source{quiet:#}", "kind")?;
        }
        for (index, arg) in view.args.iter().enumerate() {
            write!(out, "  {index:>3}  {:>6}  {:>4}  {:width$}", arg.offset, arg.size, arg.kind)?;
            let is_struct = arg.size > 8 && arg.kind == ArgKind::ByValue;
            let has_access = match arg.kind {
                ArgKind::ByValue => !is_struct && !arg.members.is_empty(),
                ArgKind::Sampler | ArgKind::DynamicSharedPointer => false,
                _ => true,
            };
            self.finish_row(out, has_access.then_some((arg.usage, arg.source.as_str())), notes(arg))?;
            for member in arg.members.iter().filter(|_| is_struct) {
                write!(out, "       {:>6}     8  {:width$}", format!("+{}", member.offset), "  member")?;
                self.finish_row(out, Some((member.usage, member.source.as_str())), Vec::new())?;
            }
        }
        for variable in &view.variables {
            let words = [variable.usage.access.as_str()].into_iter().chain(flags(variable.usage));
            writeln!(out, "  variable {}: {}", Plain(&demangle(&variable.name)), words.collect::<Vec<_>>().join(", "))?;
        }
        for (what, cause) in [("reads", &view.unknown_reads_cause), ("writes", &view.unknown_writes_cause)] {
            if let Some(cause) = cause {
                writeln!(out, "  {warning}unknown {what}{warning:#}: {}", Plain(cause))?;
            }
        }
        view.atomics.iter().try_for_each(|atomic| self.write_atomic(out, atomic))
    }

    fn finish_row(&self, out: &mut String, access: Option<(UsageView, &str)>, notes: Vec<String>) -> std::fmt::Result {
        let mut words = notes;
        if let Some((usage, source)) = access {
            let style = self.style(if usage.access == Access::ReadWrite { Style::new() } else { GOOD });
            write!(out, "  {style}{:10}{style:#}  {source:8}", usage.access)?;
            let new: Vec<_> = flags(usage).filter(|flag| !words.iter().any(|word| word == flag)).collect();
            words.extend(new.into_iter().map(String::from));
        } else {
            write!(out, "{:22}", "")?;
        }
        write!(out, "  {}", Plain(&words.join(", ")))?;
        out.truncate(out.trim_end_matches(' ').len());
        writeln!(out)
    }

    fn write_atomic(&self, out: &mut String, atomic: &AtomicView) -> std::fmt::Result {
        write!(out, "  atomic {}", atomic.instruction)?;
        if let Some(address) = atomic.address {
            write!(out, " at {address:#x}")?;
        }
        if let Some(function) = &atomic.function {
            write!(out, " in {}", Plain(&demangle(function)))?;
        }
        write!(out, ": {}", if atomic.spaces.is_empty() { "nowhere".into() } else { atomic.spaces.join(" or ") })?;
        if let Some(path) = atomic.path {
            let style = self.style(if atomic.checked { WARNING } else { Style::new() });
            write!(out, ", {style}{path} path{style:#}")?;
        }
        writeln!(out, " ({})", atomic.reason)
    }
}

fn flags(usage: UsageView) -> impl Iterator<Item = &'static str> {
    let all = [(usage.atomic, "atomic"), (usage.volatile, "volatile"), (usage.escapes, "escapes")];
    all.into_iter().filter(|(set, _)| *set).map(|(_, word)| word)
}

fn notes(arg: &ArgView<'_>) -> Vec<String> {
    let declaration = [arg.type_name, arg.name].into_iter().flatten().collect::<Vec<_>>().join(" ");
    let mut notes = Vec::from_iter((!declaration.is_empty()).then_some(declaration));
    notes.extend(arg.qualifiers.iter().map(|&word| word.to_owned()));
    notes.extend(arg.declared.map(|declared| format!("declared {}", declared.access)));
    let disagreement = arg.disagreement.as_ref();
    notes.extend(disagreement.map(|both| format!("metadata says {} but the code is {}", both.metadata, both.analysis)));
    notes
}
