//! Call sites to functions, files and lines.

use addr2line::Loader;
use rustc_hash::FxHashMap;

use super::{Frame, Site};
use crate::code::demangle;

/// Fills in what each site's file tells about it. A file that is gone or stripped tells nothing.
pub(super) fn locate(sites: &mut [Site]) {
    let mut loaders = FxHashMap::default();
    for site in sites {
        let Some(loader) = loaders.entry(site.object.clone()).or_insert_with(|| Loader::new(&site.object).ok()) else {
            continue;
        };
        let mut frames = frames(loader, site.address).into_iter();
        site.frame = frames.next().unwrap_or_default();
        site.inlined_into = frames.collect();
        if site.frame.function.is_none() {
            site.frame.function = loader.find_symbol(site.address).map(|name| demangle(name).into_owned());
        }
    }
}

fn frames(loader: &Loader, address: u64) -> Vec<Frame> {
    let Ok(mut frames) = loader.find_frames(address) else { return Vec::new() };
    std::iter::from_fn(|| frames.next().ok().flatten())
        .map(|frame| Frame {
            function: frame.function.and_then(|name| Some(demangle(&name.raw_name().ok()?).into_owned())),
            file: frame.location.as_ref().and_then(|location| location.file).map(str::to_owned),
            line: frame.location.and_then(|location| location.line),
        })
        .collect()
}
