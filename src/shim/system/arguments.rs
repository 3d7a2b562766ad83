//! The arguments of any HIP function, as the x86-64 System V convention passes them.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use crate::hip::*;

const REGISTERS: usize = 6;

#[derive(Clone, Copy)]
struct Parameter {
    words: u8,
    is_stream: bool,
}

macro_rules! parameters {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        const PARAMETERS: &[&[Parameter]] = &[$(&[$(Parameter {
            words: size_of::<$type>().div_ceil(8) as u8,
            is_stream: matches!(stringify!($type).as_bytes(), b"Stream"),
        }),*]),*];
    };
}

functions!(parameters);

/// Where each parameter of a function lies. It does not hold for the few that take a float, which are never wrapped.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The first word of each parameter: a register, or from `REGISTERS` on a word of the stack.
    places: [u8; 16],
    registers: u8,
    stack_words: u8,
    /// The parameter that is a stream.
    pub stream: Option<u8>,
}

impl Layout {
    /// For a function of unknown type: twice what any known function passes on the stack.
    pub const UNKNOWN: Self = Self { places: [0; 16], registers: REGISTERS as u8, stack_words: 16, stream: None };

    pub fn of(call: Call) -> Self {
        let mut layout = Self { stack_words: 0, ..Self::UNKNOWN };
        let mut registers = 0;
        for (index, parameter) in PARAMETERS[call as usize].iter().enumerate() {
            // A structure goes whole into registers or whole onto the stack, and later parameters may fill the gap.
            if parameter.words <= 2 && registers + parameter.words <= REGISTERS as u8 {
                layout.places[index] = registers;
                registers += parameter.words;
            } else {
                layout.places[index] = REGISTERS as u8 + layout.stack_words;
                layout.stack_words += parameter.words;
            }
            layout.stream = layout.stream.or(parameter.is_stream.then_some(index as u8));
        }
        Self { registers, ..layout }
    }
}

/// The argument registers as a wrapper saves them.
#[repr(C)]
pub struct Registers {
    integers: [u64; REGISTERS],
    floats: [f64; 8],
}

/// One call's arguments. It must not outlive the call.
#[derive(Clone)]
pub struct Arguments {
    integers: [u64; REGISTERS],
    floats: *const [f64; 8],
    stack: *const u64,
    layout: &'static Layout,
}

#[repr(C)]
struct Stack<const WORDS: usize>([MaybeUninit<u64>; WORDS]);

type Callee<const WORDS: usize> =
    unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, f64, f64, f64, f64, Stack<WORDS>) -> u64;

impl Arguments {
    /// # Safety
    /// `stack` points at the first stack argument of a call with this layout, and both last until the call returns.
    #[inline]
    pub unsafe fn capture(layout: &'static Layout, registers: &Registers, stack: *const u64) -> Self {
        Self { integers: registers.integers, floats: &registers.floats, stack, layout }
    }

    /// A parameter that is a structure of sizes.
    #[inline]
    pub fn words<const COUNT: usize>(&self, index: usize) -> [u64; COUNT] {
        let place = usize::from(self.layout.places[index]);
        match place.checked_sub(REGISTERS) {
            // SAFETY: the layout says that the parameter lies there.
            Some(word) => unsafe { self.stack.add(word).cast::<[u64; COUNT]>().read() },
            None => *self.integers[place..].first_chunk().expect("a parameter lies wholly in registers"),
        }
    }

    /// A parameter that is a pointer, a handle or a size.
    #[inline]
    pub fn word(&self, index: usize) -> u64 {
        self.words::<1>(index)[0]
    }

    /// A parameter of 32 bits, whose register may hold anything above them.
    #[inline]
    pub fn int(&self, index: usize) -> u32 {
        self.word(index) as u32
    }

    /// A parameter that is a `dim3`.
    #[inline]
    pub fn dim3(&self, index: usize) -> [u32; 3] {
        let [xy, z] = self.words(index);
        [xy as u32, (xy >> 32) as u32, z as u32]
    }

    /// What a pointer parameter points at, unless it is null.
    ///
    /// # Safety
    /// The parameter points at a `T`, as HIP's interface requires of the program.
    pub unsafe fn pointee<T>(&self, index: usize) -> Option<T> {
        let pointer = self.word(index) as *const T;
        // SAFETY: the caller's promise.
        (!pointer.is_null()).then(|| unsafe { pointer.read_unaligned() })
    }

    /// The words that came in registers, whatever they are.
    pub fn registers(&self) -> &[u64] {
        &self.integers[..self.layout.registers.into()]
    }

    /// Replaces a parameter that is in a register.
    pub fn set_word(&mut self, index: usize, value: u64) {
        self.integers[usize::from(self.layout.places[index])] = value;
    }

    /// Calls `function` with these arguments, and returns its result register.
    ///
    /// # Safety
    /// The arguments are valid for `function`.
    #[inline]
    pub unsafe fn call(&self, function: *const c_void) -> u64 {
        // SAFETY: the caller's promise.
        unsafe {
            match self.layout.stack_words {
                ..=3 => self.call_with::<3>(function),
                4..=8 => self.call_with::<8>(function),
                _ => self.call_with::<16>(function),
            }
        }
    }

    /// # Safety
    /// As for [`Self::call`]. A structure of three words or more lies on the stack just as so many arguments would.
    #[inline]
    unsafe fn call_with<const WORDS: usize>(&self, function: *const c_void) -> u64 {
        // SAFETY: words beyond the arguments belong to the frames of the callers. The caller cleans up in this
        // convention, so a function ignores arguments beyond its own.
        unsafe {
            let ([a, b, c, d, e, f], [s, t, u, v, w, x, y, z]) = (self.integers, *self.floats);
            let function = std::mem::transmute::<*const c_void, Callee<WORDS>>(function);
            function(a, b, c, d, e, f, s, t, u, v, w, x, y, z, self.stack.cast::<Stack<WORDS>>().read())
        }
    }
}
