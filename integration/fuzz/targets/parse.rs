//! Any bytes as a file: containers, notes, SPIR-V and bitcode. What is accepted keeps the promises of its types.
#![no_main]

use hipskip::code::{CodeObject, Container};

fn check(object: &CodeObject) {
    for kernel in object.kernels() {
        assert!(kernel.explicit_size() <= kernel.kernarg_size);
        assert!(kernel.hidden.iter().all(|arg| arg.offset + arg.size <= kernel.kernarg_size));
        assert!(object.kernel(&kernel.name).is_some() && !kernel.display_name().contains(char::is_control));
        for pointer in kernel.summary().iter().flat_map(|summary| &summary.pointers) {
            assert!(pointer.offset < kernel.kernarg_size || kernel.args.iter().any(|arg| arg.size == 0));
        }
    }
    let Some(image) = object.image() else { return };
    let _ = image.load(1 << 40, &mut |address, bytes| assert!(address + bytes.len() as u64 <= image.size()));
    for symbol in image.symbols().iter().take(16) {
        let _ = (
            image.symbol(symbol.name()),
            image.symbol_at(symbol.address),
            image.constant_at(symbol.address, symbol.size),
        );
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(container) = Container::new(bytes.to_vec(), "input") else { return };
    for entry in container.bundles().iter().flat_map(|bundle| bundle.entries()).flatten() {
        entry.load().iter().for_each(check);
    }
});
