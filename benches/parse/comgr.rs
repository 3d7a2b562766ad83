//! Reading argument metadata with AMD's `libamd_comgr`, the way ROCm's runtime does.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;

use libloading::Library;

use super::Digest;

const DATA_KIND_EXECUTABLE: c_int = 8;

/// comgr's handles are structs of one integer, which are passed as that integer.
type Handle = u64;
type Visit = extern "C" fn(Handle, Handle, *mut c_void) -> c_int;

pub struct Comgr {
    create_data: unsafe extern "C" fn(c_int, *mut Handle) -> c_int,
    set_data: unsafe extern "C" fn(Handle, usize, *const u8) -> c_int,
    release_data: unsafe extern "C" fn(Handle) -> c_int,
    get_data_metadata: unsafe extern "C" fn(Handle, *mut Handle) -> c_int,
    destroy_metadata: unsafe extern "C" fn(Handle) -> c_int,
    metadata_lookup: unsafe extern "C" fn(Handle, *const c_char, *mut Handle) -> c_int,
    get_metadata_list_size: unsafe extern "C" fn(Handle, *mut usize) -> c_int,
    index_list_metadata: unsafe extern "C" fn(Handle, usize, *mut Handle) -> c_int,
    iterate_map_metadata: unsafe extern "C" fn(Handle, Visit, *mut c_void) -> c_int,
    get_metadata_string: unsafe extern "C" fn(Handle, *mut usize, *mut u8) -> c_int,
    _library: Library,
}

/// One argument, while its keys are visited.
struct Visitor<'a> {
    comgr: &'a Comgr,
    buffer: &'a mut [u8],
    offset: u64,
    size: u64,
}

extern "C" fn visit(key: Handle, value: Handle, visitor: *mut c_void) -> c_int {
    // SAFETY: `Comgr::read` passes its own `Visitor`, and live nodes.
    let visitor = unsafe { &mut *visitor.cast::<Visitor<'_>>() };
    let value = visitor.comgr.string(value, visitor.buffer);
    let value = value.parse().unwrap_or(0);
    match visitor.comgr.string(key, visitor.buffer) {
        ".offset" => visitor.offset = value,
        ".size" => visitor.size = value,
        _ => {}
    }
    0
}

impl Comgr {
    pub fn open(path: &Path) -> Self {
        // SAFETY: the signatures are those of `amd_comgr.h`, and the library stays loaded beside them.
        unsafe {
            let library = Library::new(path).unwrap_or_else(|error| panic!("{error}: run integration/hip/setup"));
            macro_rules! bind {
                ($($name:ident),*) => {
                    Self { $($name: *library.get(concat!("amd_comgr_", stringify!($name))).unwrap(),)* _library: library }
                };
            }
            bind!(
                create_data,
                set_data,
                release_data,
                get_data_metadata,
                destroy_metadata,
                metadata_lookup,
                get_metadata_list_size,
                index_list_metadata,
                iterate_map_metadata,
                get_metadata_string
            )
        }
    }

    fn string<'a>(&self, node: Handle, buffer: &'a mut [u8]) -> &'a str {
        let mut size = 0;
        // SAFETY: the node is live, and the buffer is checked to hold the size that the first call gives.
        unsafe {
            assert_eq!((self.get_metadata_string)(node, &mut size, std::ptr::null_mut()), 0);
            assert_eq!((self.get_metadata_string)(node, &mut size, buffer[..size].as_mut_ptr()), 0);
        }
        str::from_utf8(&buffer[..size - 1]).unwrap()
    }

    /// Calls `each` with the elements of the list under `key`, if there is one.
    fn list(&self, map: Handle, key: &CStr, each: &mut dyn FnMut(Handle)) {
        let (mut list, mut length, mut element) = (0, 0, 0);
        // SAFETY: each node is used between the call that makes it and the one that destroys it.
        unsafe {
            if (self.metadata_lookup)(map, key.as_ptr(), &mut list) != 0 {
                return;
            }
            assert_eq!((self.get_metadata_list_size)(list, &mut length), 0);
            for index in 0..length {
                assert_eq!((self.index_list_metadata)(list, index, &mut element), 0);
                each(element);
                (self.destroy_metadata)(element);
            }
            (self.destroy_metadata)(list);
        }
    }

    pub fn read(&self, object: &[u8], digest: &mut Digest) {
        let (mut data, mut root, mut buffer) = (0, 0, [0; 4096]);
        // SAFETY: as in `list`; comgr copies the object.
        unsafe {
            assert_eq!((self.create_data)(DATA_KIND_EXECUTABLE, &mut data), 0);
            assert_eq!((self.set_data)(data, object.len(), object.as_ptr()), 0);
            assert_eq!((self.get_data_metadata)(data, &mut root), 0);
            self.list(root, c"amdhsa.kernels", &mut |kernel| {
                digest.kernels += 1;
                self.list(kernel, c".args", &mut |arg| {
                    let mut visitor = Visitor { comgr: self, buffer: &mut buffer, offset: 0, size: 0 };
                    assert_eq!((self.iterate_map_metadata)(arg, visit, (&raw mut visitor).cast()), 0);
                    digest.add(visitor.offset, visitor.size);
                });
            });
            (self.destroy_metadata)(root);
            (self.release_data)(data);
        }
    }
}
