//! One set of kernels as machine code, SPIR-V and bitcode.

use std::ops::Range;
use std::sync::Arc;

use hipskip::analysis::{Effects, Metadata};
use hipskip::code::{Access, ArgKind, Kernel, Qualifiers, Source};
use hipskip::sim::machine::{Dispatch, Machine, Memory, MemoryKind, Options, Prediction};

use crate::{digest, load};

const FORMS: [&str; 4] = ["shapes-spirv.hipfb", "shapes.bc", "shapes-19.bc", "shapes-O0.bc"];

const EXPECTED: [(&str, &str); 23] = [
    ("restricted", "0:R 8:W 16:RW"),
    ("plain", "0:R 8:W"),
    ("cast_away", "0:W"),
    ("either", "0:W 8:W 16:R"),
    ("gather", "0:R 8:R 16:W"),
    ("walk", "0:R 8:W"),
    ("calls", "0:R 8:W"),
    ("by_value", "16:R 24:W"),
    ("as_integer", "0:W 8:R"),
    ("through_table", "0:R 8:R ?:W"),
    ("publishes", "0:W 8:E"),
    ("polls", "0:RWV 8:W"),
    ("through_lds", "0:R 8:W"),
    ("through_array", "0:W 8:W"),
    ("variables", "0:W total:W weights:R"),
    ("counts", "0:RWA 8:R"),
    ("halves", "0:W ?:W"),
    ("rebased", "0:W 8:W"),
    ("recursive", "0:W 8:W"),
    ("copies_struct", "0:W 16:E 24:E"),
    ("pitched", "0:W"),
    ("loaded_base", "0:R 8:W ?:W"),
    ("loaded_plus_distance", "0:R 8:W 16:W ?:W"),
];

fn layout(kernel: &Kernel) -> Vec<(u32, u32, ArgKind)> {
    kernel.args.iter().map(|arg| (arg.offset, arg.size, arg.kind)).collect()
}

#[test]
fn every_form_gives_the_same_layout_and_the_same_accesses() {
    let machine_code = load("shapes.hsaco");
    assert_eq!(machine_code.kernels().len(), EXPECTED.len());
    for form in FORMS {
        let object = load(form);
        for (name, expected) in EXPECTED {
            let (kernel, twin) = (object.kernel(name).unwrap(), machine_code.kernel(name).unwrap());
            assert_eq!((digest(kernel), layout(kernel)), (expected.into(), layout(twin)), "{name} in {form}");
            for (arg, known) in kernel.args.iter().zip(&twin.args).filter(|(_, known)| known.proved.is_some()) {
                assert_eq!(arg.access().access, known.access().access, "{name} in {form}");
                assert!(arg.qualifiers.contains(Qualifiers::RESTRICT));
            }
        }
    }
}

#[test]
fn opencl_arguments_are_the_same_in_every_form() {
    let machine_code = load("opencl.hsaco");
    for (form, source) in
        [("opencl.spv", Source::Spirv), ("opencl-O0.spv", Source::Spirv), ("opencl.bc", Source::Bitcode)]
    {
        let object = load(form);
        for twin in machine_code.kernels() {
            let kernel = object.kernel(&twin.name).unwrap();
            assert_eq!(layout(kernel), layout(twin), "{form}");
            for (arg, known) in kernel.args.iter().zip(&twin.args) {
                assert_eq!(arg.is_volatile(), known.is_volatile(), "{form}");
                if let Some(declared) = known.declared {
                    assert_eq!(arg.declared.map(|fact| (fact.access, fact.source)), Some((declared.access, source)));
                }
                assert!(source == Source::Spirv || (&arg.name, &arg.type_name) == (&known.name, &known.type_name));
            }
        }
        assert_eq!(digest(object.kernel("qualifiers").unwrap()), "0:R 8:W 16:RWV 24:R", "{form}");
    }
}

#[test]
fn effects_carry_the_facts_and_their_source() {
    for (form, source) in [("shapes-spirv.hipfb", Source::Spirv), ("shapes.bc", Source::Bitcode)] {
        let object = load(form);
        let effects = |name| Effects::of(&object, object.kernel(name).unwrap(), Metadata::Use);
        let facts: Vec<_> = effects("plain").args.iter().map(|arg| (arg.fact.access, arg.fact.source)).collect();
        assert_eq!(facts, [Access::ReadOnly, Access::WriteOnly, Access::None].map(|access| (access, source)));
        assert!(effects("plain").unknown_writes.is_none() && effects("through_table").unknown_writes.is_some());
        assert_eq!(effects("polls").args[0].fact.access, Access::ReadWrite);
    }
}

#[test]
fn embedded_bitcode_adds_to_the_note() {
    let object = load("shapes-embedded.hipfb");
    let fact =
        |name, index: usize| object.kernel(name).unwrap().args[index].proved.map(|fact| (fact.access, fact.source));
    assert_eq!(fact("restricted", 0), Some((Access::ReadOnly, Source::Metadata)));
    assert_eq!(fact("plain", 0), Some((Access::ReadOnly, Source::Bitcode)));
    assert_eq!(fact("publishes", 1), None);
    assert!(object.kernel("polls").unwrap().args[0].is_volatile());
}

#[test]
fn no_form_is_less_conservative_than_the_simulator_observes() {
    const SIZE: u64 = 4096;
    let memory = Arc::new(Memory::new());
    let machine = Machine::new("gfx942", 0, memory.clone(), Options::default()).unwrap();
    let machine_code = load("shapes.hsaco");
    let module = machine.load(&machine_code).unwrap();
    let allocate = || memory.allocate(SIZE, MemoryKind::Device(0)).unwrap();
    let hidden = memory.allocate(4 * SIZE, MemoryKind::Device(0)).unwrap() + 2 * SIZE;
    let forms = FORMS.map(load);

    for (kernel, scalar) in machine_code.kernels().iter().flat_map(|kernel| [(kernel, 0u64), (kernel, 3)]) {
        // Each word that can hold a pointer gets its own buffer, which is full of pointers to another.
        let mut arguments = vec![0; kernel.explicit_size() as usize];
        let mut buffers: Vec<(u32, Range<u64>)> = Vec::new();
        for arg in &kernel.args {
            for offset in (arg.offset..arg.offset + arg.size).step_by(8) {
                let (mut value, size) = (scalar, arg.size.min(8) as usize);
                if size == 8 {
                    value = allocate();
                    memory.fill(value, SIZE, &hidden.to_le_bytes()).unwrap();
                    buffers.push((offset, value..value + SIZE));
                }
                arguments[offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
            }
        }
        for form in &forms {
            let summary = form.kernel(&kernel.name).unwrap().summary().unwrap();
            let buffer = |offset| buffers.iter().find(|buffer| buffer.0 == offset).unwrap().1.clone();
            let pointers = summary.pointers.iter().map(|pointer| (buffer(pointer.offset), pointer.usage.access()));
            let variables =
                summary.variables.iter().map(|used| (module.variable(&used.name).unwrap(), used.usage.access()));
            let uses: Vec<_> = pointers.chain(variables).collect();
            let those =
                |test: fn(Access) -> bool| uses.iter().filter(|used| test(used.1)).map(|used| used.0.clone()).collect();
            let prediction = Prediction {
                may_read: those(Access::reads),
                may_write: those(Access::writes),
                surely_written: Vec::new(),
                unknown_reads: summary.unknown_reads.is_some(),
                unknown_writes: summary.unknown_writes.is_some(),
            };
            let dispatch = Dispatch {
                prediction: Some(&prediction),
                record: true,
                ..Dispatch::new([1; 3], [64, 1, 1], &arguments)
            };
            let outcome = machine.run(&module.kernel(&kernel.name).unwrap(), &dispatch);
            assert_eq!((outcome.fault, outcome.violations), (None, Vec::new()), "{} in {form:?}", kernel.name);
            assert!(!outcome.accesses.written.is_empty(), "{} did not run", kernel.name);
        }
    }
}
