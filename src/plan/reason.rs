//! Why a copy or a wait was made or skipped.

use std::fmt;

/// What a decision comes to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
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
        })
    }
}

macro_rules! reasons {
    ($($action:ident { $($name:ident: $text:literal,)* })*) => {
        /// Why a copy or a wait was made or skipped. `Display` gives the sentence.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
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
        UnknownAccess: "the kernel has an access of unknown origin, which may reach any buffer whose address was given out",
        OtherWork: "a library or HIP call needs bytes that only the host has",
        GivenBack: "adopted memory goes back to its owner",
        EagerUpload: "work that hipskip cannot see may read these bytes",
    }
    Download {
        HostLooks: "the host looks at bytes that the device may have written",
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
        NothingToUpload: "these bytes were discarded or never written",
    }
    SkipDownload {
        NotWritten: "the kernel cannot write these bytes",
        LeftOnDevice: "results stay on the device until the host looks",
        HostCurrent: "the host already has these bytes",
        HostOverwrites: "the host overwrites these bytes without reading them",
        NothingToDownload: "these bytes were discarded or never written",
    }
    SkipWait {
        NoHazard: "no unfinished work on another stream conflicts with this work",
        MirrorIdle: "no unfinished work can change or is copying the host's bytes",
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.text())
    }
}
