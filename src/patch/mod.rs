//! The address-space check before atomics that need it.
//!
//! Hardware drops a 64-bit flat atomic whose address is private. Each such site that may be private, and that the
//! compiler did not guard, becomes a branch to a check in a new segment: private lanes do a plain load, operation and
//! store, and the others the atomic itself. Nothing else moves. Kernels keep their names, arguments and effects, and
//! variables their addresses, so facts read from the original hold for the result.

mod bundle;
mod check;
mod elf;
mod liveness;
mod program;
mod registers;
mod route;

pub use self::bundle::{rewrite_bundle, spirv_bundle};
use self::check::Check;
use self::elf::Editor;
use self::program::Program;
use self::route::Router;
use crate::analysis::sites_to_check;
use crate::code::{Arg, CodeObject, Image, Kernel, Plain, Processor, demangle};
use crate::isa::{Decoder, Inst, Mnemonic};

/// What rewriting did.
#[derive(Debug, Default)]
pub struct Rewrite {
    /// The image to load in place of the original, if anything changed.
    pub image: Option<Vec<u8>>,
    /// How many sites were given a check.
    pub checked: usize,
    /// The sites that need a check and could not be given one. They are left as they were.
    pub refused: Vec<Refusal>,
    /// The targets whose code could not be searched for sites. It is left as it was, which deserves a warning.
    pub unchecked: Vec<NoDecoder>,
}

/// Code for a processor whose instructions are not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no decoder for {0}, so the atomics in its code are not checked")]
pub struct NoDecoder(pub Processor);

/// A site that needs a check and cannot be given one.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "kernel {}: the atomic {mnemonic} at {address:#x} may be given private memory, where the hardware drops it, and \
     cannot be checked: {why}; build the kernel with LLVM 20 or later, or keep the variable out of private memory",
    Plain(&demangle(kernel))
)]
pub struct Refusal {
    /// The mangled name of a kernel that reaches the site.
    pub kernel: String,
    /// The site's address in the code object.
    pub address: u64,
    /// The instruction.
    pub mnemonic: Mnemonic,
    /// What stands in the way.
    pub why: Obstacle,
}

/// What keeps a site from being rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    /// Too few registers are free at the site.
    #[error("too few registers are free there")]
    NoRegisters,
    /// The check is beyond a branch's reach, and nothing nearer can make room for a longer jump.
    #[error("no room for a jump is within reach")]
    NoRoom,
    /// No target has this 64-bit operation on flat addresses.
    #[error("its operation is not known")]
    Operation,
    /// On gfx1250, the code may be naming vector registers past the first 256 there, and so would the check.
    #[error("the code may have switched to another bank of vector registers there")]
    RegisterBanks,
    /// The file is not laid out as a linker does it.
    #[error("the code object has no place for another segment")]
    Layout,
}

/// An atomic that needs a check.
struct Site<'a> {
    address: u64,
    inst: Inst,
    /// The first kernel in which it needs one.
    kernel: &'a Kernel,
    decoder: Decoder,
}

/// Rewrites one code object; the image is a code object too. It costs next to nothing if no kernel has scratch, or the
/// code has no 64-bit flat atomic.
pub fn rewrite(object: &CodeObject) -> Rewrite {
    let mut rewrite = Rewrite::default();
    let Some(image) = object.image().filter(|image| image.is_linked()) else { return rewrite };
    let processor = image.target().processor;
    if !Decoder::exists_for(processor) && !object.kernels().is_empty() {
        rewrite.unchecked.push(NoDecoder(processor));
        return rewrite;
    }
    let sites = sites(object, image);
    let Some(first) = sites.first() else { return rewrite };
    let mut editor = Editor::new(object, image, first.decoder);
    let program = Program::new(object, image);
    let mut router = Router::new(&program, sites.iter().map(|site| site.address).collect());
    let mut outcomes = Vec::new();
    for site in &sites {
        let editor = editor.as_mut().map_err(|why| *why);
        outcomes.push(editor.and_then(|editor| guard(site, &program, &mut router, editor)));
    }
    let edited = editor.ok().filter(|_| outcomes.iter().any(Result::is_ok));
    rewrite.image = edited.map(|editor| editor.finish(program.demands())).filter(|image| reads_back(object, image));
    for (Site { address, inst, kernel, .. }, outcome) in sites.iter().zip(outcomes) {
        match outcome.and(rewrite.image.as_ref().ok_or(Obstacle::Layout)) {
            Ok(_) => rewrite.checked += 1,
            Err(why) => {
                let kernel = kernel.name.clone();
                rewrite.refused.push(Refusal { kernel, address: *address, mnemonic: inst.mnemonic, why });
            }
        }
    }
    rewrite
}

/// Whether `image` has the kernels of `original`. In a file whose tables overlap, changing one spoils another.
fn reads_back(original: &CodeObject, image: &[u8]) -> bool {
    fn signatures(object: &CodeObject) -> impl Iterator<Item = (&String, &Vec<Arg>)> {
        object.kernels().iter().map(|kernel| (&kernel.name, &kernel.args))
    }
    CodeObject::parse(image.to_vec(), "the rewritten code").is_ok_and(|read| signatures(&read).eq(signatures(original)))
}

fn guard<'a>(
    site: &Site<'_>,
    program: &Program<'a>,
    router: &mut Router<'a>,
    editor: &mut Editor<'a>,
) -> Result<(), Obstacle> {
    let check = Check::new(&site.inst, program.bytes(site.address, site.inst.len.into()))?;
    let scope = program.scope(site.address);
    if scope.has_unknown && site.decoder.processor().has_register_banks() {
        return Err(Obstacle::RegisterBanks);
    }
    let temporaries = registers::choose(site, &check, scope, program)?;
    router.divert(site, &temporaries.jump, editor, &|code| check.write(code, &temporaries))?;
    scope.require(temporaries.demand);
    Ok(())
}

/// The sites that need a check, by rising address.
fn sites<'a>(object: &'a CodeObject, image: &Image) -> Vec<Site<'a>> {
    let site = |(address, kernel): (u64, &'a Kernel)| {
        let decoder = Decoder::new(image.target().processor, kernel.descriptor()?.wave_size)?;
        let inst = decoder.decode(image.code_at(address)?, address);
        Some(Site { address, inst, kernel, decoder })
    };
    sites_to_check(object.kernels(), image).into_iter().filter_map(site).collect()
}
