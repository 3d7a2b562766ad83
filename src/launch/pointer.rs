//! Addresses on the device.

use bytemuck::{Pod, Zeroable};

/// An address on the device. It is plain data, so it can be an argument, a member of a struct or an element of a
/// table, and a launch finds the buffer behind it by address. It does not keep that buffer alive.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct DevicePtr(u64);

impl DevicePtr {
    /// The null pointer.
    pub const NULL: Self = Self(0);

    /// An address from elsewhere, such as `hipMalloc`.
    pub const fn from_address(address: u64) -> Self {
        Self(address)
    }

    /// The address as a number.
    pub const fn address(self) -> u64 {
        self.0
    }

    /// The address as a pointer for HIP or a library. The host must not dereference it.
    pub const fn as_ptr<T>(self) -> *mut T {
        self.0 as *mut T
    }
}
