//! Shortens the lists of a footprint without changing what they hold.

use crate::analysis::strided::combine;
use crate::analysis::{Footprint, Reachable, StridedRange, Touch};

/// `spare` is memory to work in.
pub(super) fn merge(footprint: &mut Footprint, spare: &mut Vec<StridedRange>) {
    for touches in [&mut footprint.reads, &mut footprint.writes, &mut footprint.sure_writes, &mut footprint.escapes] {
        merge_touches(touches, spare);
    }
    merge_reachable(&mut footprint.reachable_reads);
    merge_reachable(&mut footprint.reachable_writes);
}

/// Joins the bytes that are named in the same way.
fn merge_touches(touches: &mut Vec<Touch>, regions: &mut Vec<StridedRange>) {
    let way = |touch: &Touch| (touch.via, touch.bounded);
    touches.sort_unstable_by_key(way);
    let mut start = 0;
    while let Some(&first) = touches.get(start) {
        let count = touches[start..].iter().take_while(|touch| way(touch) == way(&first)).count();
        if count == 1 {
            start += 1;
            continue;
        }
        regions.clear();
        regions.extend(touches[start..start + count].iter().map(|touch| touch.region));
        combine(regions);
        touches.splice(start..start + count, regions.iter().map(|&region| Touch { region, ..first }));
        start += regions.len();
    }
}

fn merge_reachable(all: &mut Vec<Reachable>) {
    all.sort_unstable_by_key(|reachable| (reachable.via, reachable.range.start));
    all.dedup_by(|next, kept| {
        let joins = next.via == kept.via && next.range.start <= kept.range.end;
        if joins {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        joins
    });
}
