//! A machine with one module loaded, and short ways to use it.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use hipskip::code::{CodeObject, Container};
use hipskip::isa::Decoder;
use hipskip::sim::machine::{
    ARCHITECTURES, Dispatch, Fault, Machine, Memory, MemoryKind, Module, Options, Outcome, Vectors,
};

pub struct Gpu {
    pub target: &'static str,
    pub machine: Machine,
    pub module: Module,
    pub object: CodeObject,
}

impl Gpu {
    pub fn new(file: &str, target: &'static str, options: Options) -> Self {
        let path = format!("{}/integration/kernels/machine/{file}.hipfb", env!("CARGO_MANIFEST_DIR"));
        let object = Container::open(path).unwrap().select(&target.parse().unwrap()).unwrap()[0].load().unwrap();
        println!("{file} on {target} with {options:?}");
        Self::with_object(object, target, options)
    }

    pub fn with_object(object: CodeObject, target: &'static str, options: Options) -> Self {
        let machine = Machine::new(target, 0, Arc::new(Memory::new()), options).unwrap();
        let module = machine.load(&object).unwrap();
        Self { target, machine, module, object }
    }

    /// Another machine, whose `frame` kernel runs `code` between loading its vector registers and storing them.
    pub fn with_frame_code(&self, code: &[u8]) -> Self {
        const STRETCH: [u32; 64] = [0xbf80_0007; 64];
        let mut bytes = self.object.bytes().to_vec();
        let start = memchr::memmem::find(&bytes, bytemuck::cast_slice(&STRETCH)).unwrap();
        bytes[start..][..code.len()].copy_from_slice(code);
        Self::with_object(CodeObject::parse(bytes, "frame").unwrap(), self.target, Options::default())
    }

    pub fn decoder(&self) -> Decoder {
        let wave_size = self.object.kernels()[0].descriptor().unwrap().wave_size;
        Decoder::new(self.object.target().unwrap().processor, wave_size).unwrap()
    }

    pub fn all(file: &str) -> impl Iterator<Item = Gpu> {
        // clang 19 does not know gfx950.
        let is_built = move |target: &&str| *target != "gfx950" || !file.contains("-19");
        ARCHITECTURES.into_iter().filter(is_built).map(move |target| Gpu::new(file, target, Options::default()))
    }

    /// Every target, and both wave sizes on the narrower vector instructions.
    pub fn each_level(file: &str) -> impl Iterator<Item = Gpu> {
        let narrower = [Vectors::Portable, Vectors::Avx2].into_iter().flat_map(move |vectors| {
            ["gfx90a", "gfx1201"].map(|target| Gpu::new(file, target, Options { vectors, ..Options::default() }))
        });
        Gpu::all(file).chain(narrower)
    }

    pub fn upload<T: Pod>(&self, values: &[T]) -> u64 {
        let address = self.machine.memory().allocate(size_of_val(values) as u64, MemoryKind::Device(0)).unwrap();
        self.machine.memory().write(address, bytemuck::cast_slice(values)).unwrap();
        address
    }

    pub fn zeros(&self, dwords: usize) -> u64 {
        self.upload(&vec![0u32; dwords])
    }

    /// From `address` to the end of its allocation.
    pub fn download<T: Pod>(&self, address: u64) -> Vec<T> {
        self.read(address..self.machine.memory().find(address).unwrap().range().end)
    }

    pub fn read<T: Pod>(&self, range: Range<u64>) -> Vec<T> {
        let mut values = vec![T::zeroed(); (range.end - range.start) as usize / size_of::<T>()];
        self.machine.memory().read(range.start, bytemuck::cast_slice_mut(&mut values)).unwrap();
        values
    }

    /// Runs a kernel whose arguments are the low bytes of `values`, as `dispatch` says.
    pub fn dispatch(&self, name: &str, values: &[u64], dispatch: Dispatch<'_>) -> Outcome {
        let declared = self.object.kernel(name).unwrap();
        assert_eq!(declared.args.len(), values.len());
        let mut arguments = vec![0; declared.explicit_size() as usize];
        for (argument, value) in declared.args.iter().zip(values) {
            let size = argument.size as usize;
            arguments[argument.offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
        self.machine.run(&self.module.kernel(name).unwrap(), &Dispatch { arguments: &arguments, ..dispatch })
    }

    #[track_caller]
    pub fn run(&self, name: &str, values: &[u64], dispatch: Dispatch<'_>) -> Outcome {
        let outcome = self.dispatch(name, values, dispatch);
        assert_eq!(outcome.fault.as_ref().map(Fault::to_string), None);
        outcome
    }

    #[track_caller]
    pub fn fault(&self, name: &str, values: &[u64], dispatch: Dispatch<'_>) -> Fault {
        self.dispatch(name, values, dispatch).fault.expect("the kernel faults")
    }
}

pub fn line(grid: u32, block: u32) -> Dispatch<'static> {
    Dispatch::new([grid, 1, 1], [block, 1, 1], &[])
}

pub fn random_words(count: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|_| random.u32(..)).collect()
}
