//! Why a copy or a wait was made or skipped.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a decision comes to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// Bytes go from the host to the device.
    Upload,
    /// Bytes go from the device to the host.
    Download,
    /// The device zeroes bytes itself.
    FillDevice,
    /// The host zeroes bytes itself.
    FillHost,
    /// The host or a stream waits.
    Wait,
    /// An upload is left out.
    SkipUpload,
    /// A download is left out.
    SkipDownload,
    /// A wait is left out.
    SkipWait,
    /// Bytes of the program's own copy move.
    Copy,
    /// Bytes of the program's own copy are left out.
    SkipCopy,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Upload => "upload",
            Self::Download => "download",
            Self::FillDevice => "device fill",
            Self::FillHost => "host fill",
            Self::Wait => "wait",
            Self::SkipUpload => "no upload",
            Self::SkipDownload => "no download",
            Self::SkipWait => "no wait",
            Self::Copy => "copy",
            Self::SkipCopy => "no copy",
        })
    }
}

macro_rules! reasons {
    ($($action:ident { $($name:ident: $text:literal,)* })*) => {
        /// Why a copy or a wait was made or skipped. `Display` gives the sentence.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum Reason {
            $($(#[doc = concat!("[`Action::", stringify!($action), "`]: ", $text, ".")] $name,)*)*
        }

        impl Reason {
            /// Every reason, in the order of their numbers.
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            /// What is done, or left out, for this reason.
            pub const fn action(self) -> Action {
                match self { $($(Self::$name => Action::$action,)*)* }
            }

            /// The reason in words.
            pub const fn text(self) -> &'static str {
                match self { $($(Self::$name => $text,)*)* }
            }
        }
    };
}

reasons! {
    Upload {
        MayBeRead: "the kernel may read bytes that only the host has",
        MayBePartlyWritten: "the kernel may write these bytes but is not proved to write them all; discard them if their values do not matter",
        UnknownAccess: "the work has an access with no proved bound, which may reach any buffer whose address was given out",
        UnderGuard: "the work may use bytes that the host is still writing, so it gets them as they are now",
        OtherWork: "a library or HIP call needs bytes that only the host has",
        GivenBack: "adopted memory goes back to its owner",
        EagerUpload: "work that hipskip cannot see may read these bytes",
        UploadGap: "one copy across this gap is quicker than two",
    }
    Download {
        HostLooks: "the host looks at bytes that the device may have written",
        ReadAhead: "the host is walking through these bytes",
        ReachedGuard: "work may have written bytes under an open guard",
        DownloadGap: "one copy across this gap is quicker than two",
    }
    FillDevice {
        ZeroedOnDevice: "the bytes are zero, so the device fills them",
    }
    FillHost {
        ZeroedOnHost: "the bytes are zero, so the host fills them",
    }
    Wait {
        ReadAfterWrite: "another stream may still be writing bytes that this work reads",
        WriteAfterRead: "another stream may still be reading bytes that this work writes",
        WriteAfterWrite: "another stream may still be writing bytes that this work writes",
        AwaitResult: "the host needs bytes that the device has yet to deliver",
        AwaitCopy: "a copy of these bytes is unfinished",
        AwaitRelease: "unfinished work uses what is being released",
        AwaitUnseen: "work that hipskip cannot see may be running",
        Requested: "the program asked to wait",
    }
    SkipUpload {
        Resident: "the device already has these bytes",
        Overwritten: "the kernel overwrites these bytes without reading them",
        Untouched: "the kernel does not touch these bytes",
        UploadConfirmed: "digests show that the device already has these bytes",
        NothingToUpload: "these bytes were discarded or never written",
    }
    SkipDownload {
        NotWritten: "the kernel cannot write these bytes",
        LeftOnDevice: "results stay on the device until the host looks",
        HostCurrent: "the host already has these bytes",
        HostOverwrites: "the host overwrites these bytes without reading them",
        DownloadConfirmed: "digests show that the host already has these bytes",
        NothingToDownload: "these bytes were discarded or never written",
    }
    SkipWait {
        NoHazard: "no unfinished work on another stream conflicts with this work",
        MirrorIdle: "no unfinished work can change or is copying the host's bytes",
    }
    Copy {
        NoRepeatSeen: "these bytes were not seen to repeat",
        HostChanged: "the host changed these bytes",
        DeviceChanged: "the device's bytes differ from the host's",
        KernelWrote: "a kernel wrote these bytes",
        KernelMayWrite: "a kernel may write these bytes",
        UnknownWrite: "a kernel has a store with no proved bound",
        CallWrote: "a fill or another copy wrote these bytes",
        UnmodelledCall: "a call that is not modelled may have changed any device memory",
        Freed: "the same bytes go to memory that is freed and allocated again each time",
        Asynchronous: "the call must not wait, so its bytes cannot be confirmed",
        AsynchronousRepeat: "these bytes seem to repeat, but the call must not wait, so they cannot be confirmed",
        NotWorthComparing: "confirming would cost more than copying",
        NotTracked: "only copies between host memory and the current device's own memory are confirmed",
        Capture: "a stream was being captured",
        Off: "skipping was off",
    }
    SkipCopy {
        Confirmed: "digests show that both sides already hold these bytes",
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.text())
    }
}
