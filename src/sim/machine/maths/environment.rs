//! The host's floating-point controls. A program built with `-ffast-math` flushes denormals, and its kernels must not.

/// A direction of rounding, numbered as in the GPU's mode register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Nearest,
    Up,
    Down,
    TowardZero,
}

impl Direction {
    pub fn from_mode(bits: u32) -> Self {
        [Self::Nearest, Self::Up, Self::Down, Self::TowardZero][bits as usize % 4]
    }
}

/// Keeps this thread on IEEE defaults until it is dropped.
pub struct Environment(u64);

impl Environment {
    pub fn enter() -> Self {
        Self(replace(controls(Direction::Nearest)))
    }
}

impl Drop for Environment {
    fn drop(&mut self) {
        replace(self.0);
    }
}

/// Sets the rounding of the steps that follow. Each is a call that the compiler cannot move arithmetic across.
pub fn round(direction: Direction) {
    replace(controls(direction));
}

#[cfg(target_arch = "x86_64")]
fn controls(direction: Direction) -> u64 {
    const EXCEPTIONS_MASKED: u64 = 0x1f80;
    EXCEPTIONS_MASKED | [0, 2, 1, 3][direction as usize] << 13
}

#[cfg(target_arch = "x86_64")]
fn replace(controls: u64) -> u64 {
    let mut old = 0u64;
    // SAFETY: the instructions touch only the two variables and the control register, which gets a valid value.
    unsafe { std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &controls, options(nostack)) };
    old
}

#[cfg(target_arch = "aarch64")]
fn controls(direction: Direction) -> u64 {
    (direction as u64) << 22
}

#[cfg(target_arch = "aarch64")]
fn replace(controls: u64) -> u64 {
    let old;
    // SAFETY: the instructions touch only the control register, which gets a valid value.
    unsafe { std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) controls, options(nostack)) };
    old
}
