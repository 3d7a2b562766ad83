//! An ordinary HIP program on managed memory, which knows nothing of hipskip.

use std::error::Error;
use std::ffi::{c_char, c_void};
use std::time::{Duration, Instant};
use std::{ptr, slice};

use libloading::Library;

const LIBRARIES: [&str; 4] = ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so"];
const KERNELS: &[u8] = include_bytes!("../kernels/managed.hipfb");
const BLOCK: u32 = 256;
const ATTACH_GLOBAL: u32 = 1;

type Handle = *mut c_void;

/// Calls a function of HIP's, and returns early if it fails.
macro_rules! hip {
    ($library:ident.$name:ident($($argument:expr => $type:ty),*)) => {
        let function = $library.get::<unsafe extern "C" fn($($type),*) -> i32>(stringify!($name))?;
        let status = function($($argument),*);
        if status != 0 {
            return Err(format!("{} failed with status {status}", stringify!($name)).into());
        }
    };
}

/// Lets heat flow along a rod, and reads the middle after each step. Gives the sum of all that it read, and the time.
pub fn run(size: usize, steps: usize) -> Result<(f64, Duration), Box<dyn Error>> {
    // SAFETY: the types are those of HIP's header, the kernel stays within `size` elements of its arrays, and the host
    // uses them only while no kernel runs.
    unsafe {
        let hip = LIBRARIES.iter().find_map(|name| Library::new(*name).ok()).ok_or("libamdhip64 was not found")?;
        let hip = Box::leak(Box::new(hip));
        let mut module = ptr::null_mut();
        let mut diffuse = ptr::null_mut();
        hip!(hip.hipModuleLoadData(&mut module => *mut Handle, KERNELS.as_ptr() => *const u8));
        hip!(hip.hipModuleGetFunction(&mut diffuse => *mut Handle, module => Handle, c"diffuse".as_ptr() => *const c_char));

        let start = Instant::now();
        let mut arrays = [ptr::null_mut::<f32>(); 2];
        for array in &mut arrays {
            hip!(hip.hipMallocManaged(array => *mut *mut f32, size * size_of::<f32>() => usize, ATTACH_GLOBAL => u32));
        }
        for (index, temperature) in slice::from_raw_parts_mut(arrays[0], size).iter_mut().enumerate() {
            *temperature = (index % 1000) as f32;
        }

        let mut sum = 0.0;
        let count = size as i32;
        for _ in 0..steps {
            let arguments: [*const c_void; 3] =
                [(&raw const arrays[0]).cast(), (&raw const arrays[1]).cast(), (&raw const count).cast()];
            hip!(hip.hipModuleLaunchKernel(
                diffuse => Handle,
                (size as u32).div_ceil(BLOCK) => u32, 1 => u32, 1 => u32,
                BLOCK => u32, 1 => u32, 1 => u32,
                0 => u32, ptr::null_mut() => Handle,
                arguments.as_ptr() => *const *const c_void, ptr::null_mut() => Handle
            ));
            hip!(hip.hipDeviceSynchronize());
            arrays.swap(0, 1);
            sum += f64::from(*arrays[0].add(size / 2));
        }
        sum += slice::from_raw_parts(arrays[0], size).iter().copied().map(f64::from).sum::<f64>();
        Ok((sum, start.elapsed()))
    }
}
