//! Diffusion around a cylinder, cut into two strips with a thread each. A strip has a ghost column on either side. In
//! each step its interior is swept on the GPU while the host exchanges the ghosts. `halo.hip` is the same program in C++,
//! on MPI.
//!
//!     cargo run --release --example halo [-- --sim[=ARCH]]

#[path = "../harness/mod.rs"]
mod harness;

use std::process::ExitCode;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use hipskip::{Buffer, Context, Grid, Kernel, Stream, Strided};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const STRIPS: usize = 2;
const WIDTH: usize = 254;
const PITCH: usize = WIDTH + 2;
const HEIGHT: usize = 256;
const STEPS: usize = 20;

/// One thread's share of the work. On a cylinder of two strips, the other is its neighbour on both sides.
struct Rank<'a> {
    index: usize,
    sweep: &'a Kernel,
    stream: Stream,
    to_neighbour: Sender<Vec<f32>>,
    from_neighbour: Receiver<Vec<f32>>,
}

impl Rank<'_> {
    fn run(self, context: &Context) -> Result<Vec<f32>> {
        let mut values = vec![0.0; HEIGHT * PITCH];
        for (y, x) in cells(WIDTH) {
            values[y * PITCH + 1 + x] = initial(y, self.index * WIDTH + x);
        }
        let next = context.buffer_from(&values)?;
        let strip = context.mirror(values)?;
        for _ in 0..STEPS / 2 {
            self.step(&strip, &next)?;
            self.step(&next, &strip)?;
        }
        Ok(strip.into_vec()?)
    }

    fn step(&self, strip: &Buffer<f32>, next: &Buffer<f32>) -> Result<()> {
        let edges = [column(strip, 1)?.read()?, column(strip, WIDTH)?.read()?];
        // The interior uses no ghost, so it runs during the exchange. Saying so spares sending them to it, should its
        // footprint seem to cover them.
        let apart = strip.disjoint();
        let ghosts = [column(&apart, WIDTH + 1)?.overwrite()?, column(&apart, 0)?.overwrite()?];
        self.launch(strip, next, 2, WIDTH - 2)?;
        for (edge, mut ghost) in edges.into_iter().zip(ghosts) {
            self.to_neighbour.send(edge.rows().map(|row| row[0]).collect())?;
            for (row, value) in ghost.rows_mut().zip(self.from_neighbour.recv()?) {
                row[0] = value;
            }
        }
        self.launch(strip, next, 1, 1)?;
        self.launch(strip, next, WIDTH, 1)
    }

    fn launch(&self, strip: &Buffer<f32>, next: &Buffer<f32>, first: usize, columns: usize) -> Result<()> {
        let grid = Grid::new([columns.div_ceil(16) as u32, HEIGHT.div_ceil(16) as u32], [16, 16]);
        let [pitch, height, first, columns] = [PITCH, HEIGHT, first, columns].map(|number| number as i32);
        Ok(self.sweep.launch_on(&self.stream, grid, &[strip, next, &pitch, &height, &first, &columns])?)
    }
}

/// A column without its top and bottom cells, which no sweep changes.
fn column(strip: &Buffer<f32>, x: usize) -> hipskip::Result<Strided<f32>> {
    strip.strided(PITCH + x..PITCH + x + 1, PITCH, HEIGHT - 2)
}

/// The row and column of each cell in `width` columns.
fn cells(width: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..HEIGHT * width).map(move |cell| (cell / width, cell % width))
}

/// The initial value in row `y` and column `x` of the whole cylinder.
fn initial(y: usize, x: usize) -> f32 {
    ((7 * x + 13 * y) % 32) as f32
}

/// The whole cylinder after all steps, computed on the host.
fn reference() -> Vec<f32> {
    let around = STRIPS * WIDTH;
    let mut now: Vec<_> = cells(around).map(|(y, x)| initial(y, x)).collect();
    for _ in 0..STEPS {
        let at = |y: usize, x: usize| now[y * around + x % around];
        let swept = |y, x| 0.25 * (at(y, x + around - 1) + at(y, x + 1) + at(y - 1, x) + at(y + 1, x));
        now = cells(around).map(|(y, x)| if y == 0 || y == HEIGHT - 1 { at(y, x) } else { swept(y, x) }).collect();
    }
    now
}

fn run() -> Result<()> {
    let context = harness::context_from_arguments("halo", "gfx942").map_err(|error| error.to_string())?;
    println!("halo, on {}", context.device().name());
    // SAFETY: the kernel is this repository's, and stays within the strips.
    let sweep = &unsafe { context.load(include_bytes!("../kernels/halo.hipfb"), "halo") }?.kernel("sweep")?;

    let (to_first, from_second) = channel();
    let (to_second, from_first) = channel();
    let first =
        Rank { index: 0, sweep, stream: context.new_stream()?, to_neighbour: to_second, from_neighbour: from_second };
    let second =
        Rank { index: 1, sweep, stream: context.new_stream()?, to_neighbour: to_first, from_neighbour: from_first };
    let strips = thread::scope(|scope| {
        let second = scope.spawn(|| second.run(&context));
        [first.run(&context), second.join().expect("the second rank has panicked")]
    });

    let expected = reference();
    for (index, strip) in strips.into_iter().enumerate() {
        let strip = strip?;
        let is_right = |&(y, x): &(usize, usize)| {
            (strip[y * PITCH + 1 + x] - expected[(y * STRIPS + index) * WIDTH + x]).abs() < 1e-3
        };
        if let Some((y, x)) = cells(WIDTH).find(|cell| !is_right(cell)) {
            return Err(format!("row {y}, column {x} of strip {index} differs from the host's").into());
        }
    }
    let stats = context.stats();
    println!("0 wrong cells; {} bytes to the device, {} to the host", stats.uploaded_bytes(), stats.downloaded_bytes());
    Ok(())
}

fn main() -> ExitCode {
    harness::exit_code("halo", run())
}
