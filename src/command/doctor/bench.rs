//! `hipskip doctor --bench`: one time loop, with its data handled in each way, timed and checked.

use std::ops::Range;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clap::ValueEnum;

use super::checks::{copy, load};
use crate::backend::Rocm;
use crate::command::Failure;
use crate::plan::Direction;
use crate::report::Size;
use crate::{Arg, Buffer, Context, DevicePtr, Grid, Kernel, Plain};

/// The elements of each array, on a GPU and on the simulator.
const LENGTHS: [usize; 2] = [1 << 18, 1 << 24];
const SIMULATED_LENGTHS: [usize; 2] = [1 << 12, 1 << 16];
const STEPS: u32 = 40;
/// In each step the host writes and reads one part in so many.
const PARTS: usize = 16;

/// How a program handles its arrays.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Handling {
    ByHand,
    CopyAll,
    Managed,
    Buffers,
}

/// Each row's title, its handling, and whether it runs under the shim.
const ROWS: [(&str, Handling, bool); 6] = [
    ("Copies placed by hand", Handling::ByHand, false),
    ("Everything copied around each launch", Handling::CopyAll, false),
    ("The same under `hipskip run`", Handling::CopyAll, true),
    ("Managed memory", Handling::Managed, false),
    ("The same under `hipskip run --managed`", Handling::Managed, true),
    ("hipskip buffers", Handling::Buffers, false),
];

/// Runs each row in a process that `probe` makes, and prints a Markdown table. Says whether every result was right.
pub fn compare(
    is_simulated: bool,
    probe: &dyn Fn(bool) -> Result<Command, Failure>,
    print: &dyn Fn(String),
) -> Result<bool, Failure> {
    let lengths = if is_simulated { SIMULATED_LENGTHS } else { LENGTHS };
    let [small, large] = lengths.map(|len| Size((len * size_of::<u32>()) as u64));
    print(format!(
        "\n{STEPS} steps on three arrays; in each, the host writes and reads 1/{PARTS} of one. Set-up is included.\n"
    ));
    print(format!("| Way | {small} arrays | Times by hand | {large} arrays | Times by hand |\n|---|--:|--:|--:|--:|"));
    let mut by_hand = [None; 2];
    let mut is_right = true;
    for (title, handling, has_shim) in ROWS {
        let mut row = format!("| {title} |");
        for (len, by_hand) in lengths.iter().zip(&mut by_hand) {
            let name = handling.to_possible_value().expect("none is skipped");
            let mut command = probe(has_shim)?;
            command.args(["--handling", name.get_name(), "--len", &len.to_string()]).env("HIPSKIP_MANAGED", "1");
            let output = command.stderr(Stdio::inherit()).output()?;
            let seconds =
                String::from_utf8_lossy(&output.stdout).trim().parse::<f64>().ok().filter(|_| output.status.success());
            is_right &= seconds.is_some();
            row += &seconds.map_or_else(
                || " FAILED | |".to_owned(),
                |seconds| format!(" {:.1} ms | {:.2} |", seconds * 1e3, seconds / *by_hand.get_or_insert(seconds)),
            );
        }
        print(row);
    }
    if is_simulated {
        print(
            "\nThese are the simulator's own times, most of which go to emulating kernels. They say nothing of a GPU."
                .into(),
        );
    }
    Ok(is_right)
}

/// The weights, the input and the output.
trait Arrays {
    fn write(&mut self, array: usize, range: Range<usize>, fill: &dyn Fn(&mut [u32])) -> Result<(), Failure>;
    fn launch(&mut self, launch: &dyn Fn([&dyn Arg; 3]) -> crate::Result<()>) -> Result<(), Failure>;
    fn read_output(&mut self, range: Range<usize>, check: &dyn Fn(&[u32]) -> bool) -> Result<bool, Failure>;
}

const WEIGHTS: usize = 0;
const INPUT: usize = 1;
const OUTPUT: usize = 2;

/// Runs the loop once, and gives its time.
pub fn time(context: &Context, handling: Handling, len: usize) -> Result<Duration, Failure> {
    let weigh = load(context)?.kernel("weigh")?;
    // The first launch and copy of a process set up the runtime's queues, whichever way is used.
    run(&weigh, &mut Copied::new(context, PARTS, false)?, PARTS)?;
    let start = Instant::now();
    let mut arrays: Box<dyn Arrays> = match handling {
        Handling::ByHand => Box::new(Copied::new(context, len, false)?),
        Handling::CopyAll => Box::new(Copied::new(context, len, true)?),
        Handling::Managed => Box::new(Managed::new(context, len)?),
        Handling::Buffers => Box::new([context.buffer(len)?, context.buffer(len)?, context.buffer(len)?]),
    };
    run(&weigh, &mut *arrays, len)?;
    Ok(start.elapsed())
}

fn run(weigh: &Kernel, arrays: &mut dyn Arrays, len: usize) -> Result<(), Failure> {
    let weight = |index: usize| (index as u32).wrapping_mul(0x9e37_79b9);
    let is_right = |start: usize, output: &[u32], input: u32| {
        (start..).zip(output).all(|(index, value)| *value == weight(index).wrapping_mul(input).wrapping_add(1))
    };
    let part = len / PARTS;
    arrays.write(WEIGHTS, 0..len, &|weights| {
        weights.iter_mut().enumerate().for_each(|(index, value)| *value = weight(index))
    })?;
    arrays.write(INPUT, 0..len, &|input| input.fill(1))?;
    for step in 1..=STEPS {
        arrays.write(INPUT, 0..part, &|input| input.fill(step))?;
        arrays.launch(&|[weights, input, output]| {
            weigh.launch(Grid::cover(len, 256), &[weights, input, output, &(len as i32)])
        })?;
        if !arrays.read_output(0..part, &|output| is_right(0, output, step))? {
            return Err(format!("the result of step {step} is wrong").into());
        }
    }
    if !arrays.read_output(part..len, &|output| is_right(part, output, 1))? {
        return Err("the final result is wrong".into());
    }
    Ok(())
}

impl Arrays for [Buffer<u32>; 3] {
    fn write(&mut self, array: usize, range: Range<usize>, fill: &dyn Fn(&mut [u32])) -> Result<(), Failure> {
        fill(&mut self[array].view(range)?.overwrite()?);
        Ok(())
    }

    fn launch(&mut self, launch: &dyn Fn([&dyn Arg; 3]) -> crate::Result<()>) -> Result<(), Failure> {
        Ok(launch(self.each_ref().map(|buffer| buffer as _))?)
    }

    fn read_output(&mut self, range: Range<usize>, check: &dyn Fn(&[u32]) -> bool) -> Result<bool, Failure> {
        Ok(check(&self[OUTPUT].view(range)?.read()?))
    }
}

/// Device memory, and pageable arrays on the host.
struct Copied {
    device: [Plain<u32>; 3],
    host: [Vec<u32>; 3],
    copies_all: bool,
}

impl Copied {
    fn new(context: &Context, len: usize, copies_all: bool) -> Result<Self, Failure> {
        let device = [context.plain(len)?, context.plain(len)?, context.plain(len)?];
        Ok(Self { device, host: std::array::from_fn(|_| vec![0; len]), copies_all })
    }

    fn copy_by_hand(&mut self, direction: Direction, array: usize, range: Range<usize>) -> Result<(), Failure> {
        if self.copies_all {
            Ok(())
        } else {
            copy(direction, &self.device[array], range.start, &mut self.host[array][range])
        }
    }

    fn copy_all(&mut self, direction: Direction) -> Result<(), Failure> {
        let mut arrays = self.device.iter().zip(&mut self.host).filter(|_| self.copies_all);
        arrays.try_for_each(|(device, host)| copy(direction, device, 0, host))
    }
}

impl Arrays for Copied {
    fn write(&mut self, array: usize, range: Range<usize>, fill: &dyn Fn(&mut [u32])) -> Result<(), Failure> {
        fill(&mut self.host[array][range.clone()]);
        self.copy_by_hand(Direction::Upload, array, range)
    }

    fn launch(&mut self, launch: &dyn Fn([&dyn Arg; 3]) -> crate::Result<()>) -> Result<(), Failure> {
        self.copy_all(Direction::Upload)?;
        launch(self.device.each_ref().map(|plain| plain as _))?;
        self.copy_all(Direction::Download)
    }

    fn read_output(&mut self, range: Range<usize>, check: &dyn Fn(&[u32]) -> bool) -> Result<bool, Failure> {
        self.copy_by_hand(Direction::Download, OUTPUT, range.clone())?;
        Ok(check(&self.host[OUTPUT][range]))
    }
}

/// Memory from `hipMallocManaged`, which lasts until the process ends.
struct Managed {
    context: Context,
    arrays: [DevicePtr; 3],
}

impl Managed {
    fn new(context: &Context, len: usize) -> Result<Self, Failure> {
        let allocate = || Rocm::allocate_managed(len * size_of::<u32>()).map(DevicePtr::from_address);
        Ok(Self { context: context.clone(), arrays: [allocate()?, allocate()?, allocate()?] })
    }

    fn on_host(&mut self, array: usize, range: Range<usize>) -> &mut [u32] {
        // SAFETY: the loop keeps within the arrays, and each launch has been waited for.
        unsafe { std::slice::from_raw_parts_mut(self.arrays[array].as_ptr::<u32>().add(range.start), range.len()) }
    }
}

impl Arrays for Managed {
    fn write(&mut self, array: usize, range: Range<usize>, fill: &dyn Fn(&mut [u32])) -> Result<(), Failure> {
        fill(self.on_host(array, range));
        Ok(())
    }

    fn launch(&mut self, launch: &dyn Fn([&dyn Arg; 3]) -> crate::Result<()>) -> Result<(), Failure> {
        launch(self.arrays.each_ref().map(|pointer| pointer as _))?;
        Ok(self.context.synchronize()?)
    }

    fn read_output(&mut self, range: Range<usize>, check: &dyn Fn(&[u32]) -> bool) -> Result<bool, Failure> {
        Ok(check(self.on_host(OUTPUT, range)))
    }
}
